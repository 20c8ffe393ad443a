// Each rank sends as many messages as its own argument and a0 add up to.
#include "komorebi/device/km_messages.hpp"

void kernel_main() {
    km::Compute compute;
    compute.run([&](const km_command_t& command) {
        km::Messages messages(compute, command);
        const uint32_t message[16] = {};
        const uint32_t sends = compute.arg(km::kMessagesCArgs) + command.a0;
        for (uint32_t sent = 0; messages.seeding() && sent < sends; sent++) {
            messages.send_or_give_up(0, message);
        }
        while (const km::Packet packet = messages.next()) {
            messages.done(packet);
        }
    });
}
