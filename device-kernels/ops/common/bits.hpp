// The bits of a float, which is how the vector unit takes a constant.
#pragma once

#include "komorebi/device/km_worker.hpp"

namespace ops {

KM_INLINE uint32_t bits_of(float value) {
    const union {
        float value;
        uint32_t bits;
    } both{value};
    return both.bits;
}

}  // namespace ops
