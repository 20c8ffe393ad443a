#include "../spin.h"
#include "handlers.h"
#include "komorebi/device/km_dyn.hpp"
#include "komorebi/device/messages/km_messages.hpp"

enum : uint32_t { kRight, kNoRank, kNoDone, kLeave, kDouble, kForEver, kAfterEnd, kStall };
enum : uint32_t { kState = 1, kHops, kHasHeir, kFilling };

uint32_t mix(uint32_t state) {
    state = (state ^ state >> 15) * 2246822519u + 1;
    return state ^ state >> 13;
}

void route(km::Compute& compute, const km_command_t& command) {
    km::Dyn messages(compute, command);
    const uint32_t mistake = command.a7;
    uint32_t message[64];
    const auto make = [&](uint32_t state, uint32_t hops, uint32_t has_heir) {
        message[kState] = state, message[kHops] = hops, message[kHasHeir] = has_heir;
        for (uint32_t word = kFilling; word < command.a5; word++) {
            message[word] = state + word;
        }
        return mistake == kNoRank ? messages.count() : state % command.a3;
    };
    for (uint32_t index = 0; messages.seeding() && index < command.a1; index++) {
        messages.send(make(mix(command.a4 + 1000 * messages.rank() + index), command.a2, 1),
                      message);
    }
    if (mistake == kLeave || (mistake == kStall && messages.wait_stop())) {
        return;
    }

    uint32_t visits = 0, states = 0, endings = 0, wrong = 0;
    while (const km::Packet packet = messages.next()) {
        uint32_t heirs[32], count = 0;
        for (uint32_t index = 0; index < packet.n; index++) {
            const uint32_t state = packet[index][kState], hops = packet[index][kHops];
            visits++;
            states += state;
            for (uint32_t word = kFilling; word < command.a5; word++) {
                wrong += packet[index][word] != state + word;
            }
            if (hops == 0) {
                endings++;
                messages.consume();
                if (packet[index][kHasHeir]) {
                    heirs[count++] = mix(state);
                }
                continue;
            }
            const uint32_t rank =
                make(mix(state), hops - (mistake != kForEver), packet[index][kHasHeir]);
            for (uint32_t copy = 0; copy < (mistake == kDouble ? 2 : 1); copy++) {
                messages.forward(rank, message);
            }
        }
        if (mistake != kNoDone) {
            messages.done(packet);
        }
        // The run must not end while a rank that has no messages is still at work.
        spin(messages.rank() == 0 ? command.a6 : 0);
        while (count > 0) {
            wrong += !messages.send(make(heirs[--count], command.a2, 0), message);
        }
    }
    if (mistake == kAfterEnd) {
        messages.forward(0, message);
    }
    UNPACK(({
        volatile tt_l1_ptr uint32_t* out = km::l1(command.a0);
        out[0] = visits, out[1] = states, out[2] = endings, out[3] = wrong,
        out[4] = messages.quota();
    }));
}

void kernel_main() {
    km::Compute compute;
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerArgument) {
            UNPACK((*km::l1(command.a0) = compute.arg(3)));
        } else {
            route(compute, command);
        }
    });
}
