// The ranks share out a1 messages, which each make a0 hops: to the next rank or, with a2, to
// random ones.
#include "komorebi/device/km_messages.hpp"

constexpr uint32_t kHops = 1;
constexpr uint32_t kState = 2;

static uint32_t xorshift(uint32_t state) {
    state ^= state << 13;
    state ^= state >> 17;
    return state ^ state << 5;
}

void kernel_main() {
    km::Compute compute;
    compute.run([&](const km_command_t& command) {
        km::Messages messages(compute, command);
        const uint32_t next = (messages.rank() + 1) % messages.count();
        uint32_t message[16] = {0, command.a0};
        for (uint32_t number = messages.rank(); messages.seeding() && number < command.a1;
             number += messages.count()) {
            message[kState] = (number + 1) * 2654435761u;
            messages.send(messages.rank(), message);
        }
        while (const km::Packet packet = messages.next()) {
            for (uint32_t index = 0; index < packet.count; index++) {
                if (const uint32_t hops = packet[index][kHops]) {
                    message[kHops] = hops - 1;
                    if (command.a2 == 0) {
                        messages.forward(next, message);
                    } else {
                        message[kState] = xorshift(packet[index][kState]);
                        messages.forward(message[kState] % messages.count(), message);
                    }
                } else {
                    messages.consume();
                }
            }
            messages.done(packet);
        }
    });
}
