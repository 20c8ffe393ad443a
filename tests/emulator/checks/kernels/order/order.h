// Mistakes in the order between cores. Each case has a correct twin, which `fixed()` picks.
#pragma once

#include "../plain/cases.h"

inline bool fixed() { return get_arg_val<uint32_t>(6); }

#ifndef COMPILE_FOR_TRISC
inline auto floats() {
    return TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(4), 2 * kTile);
}
/// It has more pages than there are banks.
inline auto large() { return tensor(7); }
#endif
