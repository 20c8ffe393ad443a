// Each rank starts a1 messages that make a2 hops, and leaves in a0 its visits and their sum of
// states.
#include "komorebi/device/km_messages.hpp"

constexpr uint32_t kState = 1, kHops = 2;

uint32_t mix(uint32_t state) {
    state = (state ^ state >> 15) * 2246822519u + 1;
    return state ^ state >> 13;
}

void kernel_main() {
    km::Compute compute;
    compute.run([&](const km_command_t& command) {
        km::Messages messages(compute, command);
        uint32_t message[16] = {};
        for (uint32_t index = 0; messages.seeding() && index < command.a1; index++) {
            message[kState] = mix(messages.rank() * command.a1 + index);
            message[kHops] = command.a2;
            messages.send(message[kState] % messages.count(), message);
        }
        uint32_t visits = 0, states = 0;
        while (const km::Packet packet = messages.next()) {
            for (uint32_t index = 0; index < packet.count; index++) {
                const uint32_t state = packet[index][kState], hops = packet[index][kHops];
                visits++;
                states += state;
                if (hops == 0) {
                    messages.consume();
                    continue;
                }
                message[kState] = mix(state);
                message[kHops] = hops - 1;
                messages.forward(message[kState] % messages.count(), message);
            }
            messages.done(packet);
        }
        UNPACK(({
            km::l1(command.a0)[0] = visits;
            km::l1(command.a0)[1] = states;
        }));
    });
}
