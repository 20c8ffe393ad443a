// Each visit changes a message's value, which picks the next rank, until its hops are used up.
#include "handlers.h"
#include "komorebi/device/km_messages.hpp"

constexpr uint32_t kValue = 1, kHops = 2;  // words of a message

void kernel_main() {
    km::Compute compute;
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerTravel) {
            return;
        }
        km::Messages messages(compute, command);
        uint32_t message[16] = {};
        if (messages.seeding() && messages.rank() == 0) {
            for (uint32_t rank = 0; rank < messages.count(); rank++) {
                message[kValue] = rank + 1;
                message[kHops] = command.a1;
                messages.send(rank, message);
            }
        }
        messages.seeded();

        uint32_t visits = 0, endings = 0;
        while (const km::Packet packet = messages.next()) {
            for (uint32_t index = 0; index < packet.count; index++) {
                visits++;
                if (packet[index][kHops] == 0) {
                    endings++;
                    messages.consume();
                    continue;
                }
                message[kValue] = (5 * packet[index][kValue] + 1) % 97;
                message[kHops] = packet[index][kHops] - 1;
                messages.forward(message[kValue] % messages.count(), message);
            }
            messages.done(packet);
        }
        UNPACK(({
            km::l1(command.a0)[0] = visits;
            km::l1(command.a0)[1] = endings;
        }));
    });
}
