// Binary operations on registers, with any register as the result.
#pragma once

#include "forward/sfpu_binary.h"

namespace ckernel {

ALWI void add_binary_tile(uint32_t a, uint32_t b, uint32_t out) {
    MATH((km::forward::each_pair<km::forward::add>(a, b, out)));
}

ALWI void sub_binary_tile(uint32_t a, uint32_t b, uint32_t out) {
    MATH((km::forward::each_pair<km::forward::subtract>(a, b, out)));
}

ALWI void rsub_binary_tile(uint32_t a, uint32_t b, uint32_t out) { sub_binary_tile(b, a, out); }

ALWI void mul_binary_tile(uint32_t a, uint32_t b, uint32_t out) {
    MATH((km::forward::each_pair<km::forward::multiply>(a, b, out)));
}

}  // namespace ckernel
