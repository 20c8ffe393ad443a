// How a kernel stops with a fault, and how it waits.
#pragma once

#include "komorebi/api/types.h"
#include "komorebi/cuda/hardware.h"

namespace km::cuda {

constexpr Role kRole = KM_ROLE;

[[noreturn]] KM_INLINE void fault(Fault fault, uint32_t a = 0, uint32_t b = 0) {
    fault_in(kRole, fault, a, b);
}

/// Waits, and then sees what was stored before `ready()` came true.
template <class Ready>
KM_INLINE void wait_until(Ready ready) {
    while (!ready()) {
        back_off();
    }
    fence_core();
}

/// Whether each of four counters has reached a value.
KM_INLINE bool all_reach(const volatile PerWarp& counters, uint32_t value) {
    const uint4 all = load_all(counters);
    return ((all.x - value) | (all.y - value) | (all.z - value) | (all.w - value)) >> 31 == 0;
}

}  // namespace km::cuda
