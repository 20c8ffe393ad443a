// Rank 0 tries to send more than its quota. A send that is refused returns false at once.
#include "handlers.h"
#include "komorebi/device/km_messages.hpp"

void kernel_main() {
    km::Compute compute;
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerFlood) {
            return;
        }
        km::Messages messages(compute, command);
        uint32_t sent = 0, received = 0;
        if (messages.seeding() && messages.rank() == 0) {
            for (uint32_t attempt = 0; attempt < command.a1; attempt++) {
                const uint32_t message[16] = {0, attempt};
                if (messages.send(attempt % messages.count(), message)) {
                    sent++;
                }
            }
        }
        messages.seeded();

        while (const km::Packet packet = messages.next()) {
            for (uint32_t index = 0; index < packet.count; index++) {
                received++;
                messages.consume();
            }
            messages.done(packet);
        }
        UNPACK(({
            km::l1(command.a0)[0] = sent;
            km::l1(command.a0)[1] = received;
            km::l1(command.a0)[2] = messages.quota();
        }));
    });
}
