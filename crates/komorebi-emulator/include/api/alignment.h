// Rounding up to a multiple.
#pragma once

#include "komorebi/emulator/context.h"

KM_INLINE constexpr uint32_t align(uint32_t value, uint32_t step) {
    return value + (step - value % step) % step;
}
KM_INLINE constexpr uint32_t align_power_of_2(uint32_t value, uint32_t step) {
    return (value + step - 1) & -step;
}
KM_INLINE constexpr bool is_power_of_2(uint32_t value) { return __builtin_popcount(value) == 1; }
