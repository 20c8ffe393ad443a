// Noticing that a slot of an arrival buffer is overwritten before it was taken.
//
// Before it writes, a sender adds 1 to the slot's mark on the receiver. Two new marks on a slot are
// an overwrite, and so is one on a slot that arrive() has handed over and nobody has popped.
#pragma once

#include "komorebi/device/km_worker.hpp"

namespace km::detail {

constexpr uint32_t kNoSlot = ~0u;

KM_INLINE constexpr uint32_t mark_words(uint32_t slots) {
    return slots < KM_WATCHED_SLOTS ? (slots + 3) / 4 : KM_WATCHED_SLOTS / 4;
}

/// The first slot that has been overwritten through a port, or kNoSlot. `unpopped()` says whether
/// the slots that the port last handed over are still in use.
template <class Unpopped>
KM_RUNTIME uint32_t overwritten_slot(volatile km_slots_t& port, uint32_t slots, Unpopped unpopped) {
    for (uint32_t word = 0; word < mark_words(slots); word++) {
        uint32_t slot = word * 4;
        for (uint32_t fresh = port.marks[word] - port.taken[word]; fresh != 0; fresh >>= 8) {
            const uint32_t marks = fresh & 0xFF;
            if (marks > 1 || (marks == 1 && port.held[slot / 32] >> slot % 32 & 1 && unpopped())) {
                return slot;
            }
            slot++;
        }
    }
    return kNoSlot;
}

#ifdef COMPILE_FOR_TRISC

/// Compute is about to pop an arrival buffer. Gives up if what it has used was overwritten.
KM_RUNTIME void release_slots(const Compute& compute, uint32_t cb, uint32_t slots) {
    target::fence();
    for (uint32_t index = 0; index < KM_PORTS; index++) {
        volatile km_slots_t& port = compute.block().exchange.slots[index];
        if (port.holder != cb + 1) {
            continue;
        }
        target::charge(cost::kSlotCheck * mark_words(slots));
        const uint32_t lost = overwritten_slot(port, slots, []() KM_LAMBDA { return true; });
        if (lost != kNoSlot) {
            compute.give_up(kGaveBadItem, {kWhereComputeInput, cb, lost, index}, kCauseOverwritten);
        }
    }
}

#else

KM_INLINE void mark_slot(const Core& core, uint32_t to, uint32_t port, uint32_t slot) {
    if (slot < KM_WATCHED_SLOTS) {
        const uint32_t marks = offsetof(km_control_t, exchange.slots) + port * sizeof(km_slots_t);
        noc_semaphore_inc(core.core_noc(to, core.control(marks + slot / 4 * 4)),
                          1u << slot % 4 * 8);
    }
}

/// The buffer is empty, and about to be handed over with the slots that are newly marked on a port.
/// Returns one that is marked twice, or kNoSlot.
KM_RUNTIME uint32_t hold_slots(volatile km_control_t& control, uint32_t cb, uint32_t slots,
                               uint32_t index) {
    for (volatile km_slots_t& port : control.exchange.slots) {
        if (port.holder == cb + 1) {
            port.holder = 0;
        }
    }
    volatile km_slots_t& port = control.exchange.slots[index];
    target::charge(cost::kSlotCheck * mark_words(slots));
    target::fence();
    uint32_t held = 0;
    for (uint32_t word = 0; word < mark_words(slots); word++) {
        const uint32_t marks = port.marks[word];
        held = word % 8 == 0 ? 0 : held;
        uint32_t slot = word * 4;
        for (uint32_t fresh = marks - port.taken[word]; fresh != 0; fresh >>= 8) {
            if ((fresh & 0xFF) > 1) {
                return slot;
            }
            held |= (fresh & 1) << slot++ % 32;
        }
        port.taken[word] = marks;
        port.held[word / 8] = held;
    }
    port.holder = cb + 1;
    target::fence();
    return kNoSlot;
}

#endif

}  // namespace km::detail
