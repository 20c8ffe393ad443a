// Rank 0 sends each value to the rank that the value picks. Every rank adds up what it gets.
#include "handlers.h"
#include "komorebi/device/km_messages.hpp"

void kernel_main() {
    km::Compute compute;
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerRoute) {
            return;
        }
        km::Messages messages(compute, command);
        if (messages.seeding() && messages.rank() == 0) {
            for (uint32_t value = 0; value < command.a1; value++) {
                const uint32_t message[16] = {0, value};  // word 0 is the runtime's
                messages.send(value * value % messages.count(), message);
            }
        }
        messages.seeded();

        uint32_t count = 0, sum = 0;
        while (const km::Packet packet = messages.next()) {
            for (uint32_t index = 0; index < packet.count; index++) {
                count++;
                sum += packet[index][1];
                messages.consume();
            }
            messages.done(packet);
        }
        UNPACK(({
            km::l1(command.a0)[0] = count;
            km::l1(command.a0)[1] = sum;
        }));
    });
}
