// Adding, subtracting and multiplying tiles on the matrix unit.
#pragma once

#include "api/compute/common.h"

#include <compute_kernel_api/eltwise_binary.h>

namespace ckernel {

ALWI void add_init(uint32_t a, uint32_t b, bool accumulate = false) {
    add_tiles_init(a, b, accumulate);
}

ALWI void sub_init(uint32_t a, uint32_t b, bool accumulate = false) {
    sub_tiles_init(a, b, accumulate);
}

/// A product always adds to its register on Blackhole.
ALWI void mul_init(uint32_t a, uint32_t b, bool = true) { mul_tiles_init(a, b); }

}  // namespace ckernel
