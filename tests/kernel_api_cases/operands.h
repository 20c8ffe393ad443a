// For the cases of `vector.cpp` that `cuda` lacks: their headers, and steps that prepare a register
// and return its index.
#pragma once

#include "api/compute/atan2.h"
#include "api/compute/binary_comp.h"
#include "api/compute/binary_fmod.h"
#include "api/compute/binary_remainder.h"
#include "api/compute/binary_shift.h"
#include "api/compute/clamped_silu_glu.h"
#include "api/compute/div_int32_floor.h"
#include "api/compute/div_int32_sfpu.h"
#include "api/compute/eltwise_unary/digamma.h"
#include "api/compute/eltwise_unary/dropout.h"
#include "api/compute/eltwise_unary/erfinv.h"
#include "api/compute/eltwise_unary/fmod.h"
#include "api/compute/eltwise_unary/hardmish.h"
#include "api/compute/eltwise_unary/i0.h"
#include "api/compute/eltwise_unary/i1.h"
#include "api/compute/eltwise_unary/lgamma.h"
#include "api/compute/eltwise_unary/polygamma.h"
#include "api/compute/eltwise_unary/rand.h"
#include "api/compute/eltwise_unary/remainder.h"
#include "api/compute/eltwise_unary/sfpu_int_sum.h"
#include "api/compute/eltwise_unary/shift.h"
#include "api/compute/eltwise_unary/softcap.h"
#include "api/compute/eltwise_unary/tanh_derivative.h"
#include "api/compute/eltwise_unary/xielu.h"
#include "api/compute/gcd.h"
#include "api/compute/isclose.h"
#include "api/compute/lcm.h"
#include "api/compute/logaddexp.h"
#include "api/compute/logaddexp2.h"
#include "api/compute/logsigmoid.h"
#include "api/compute/nextafter.h"
#include "api/compute/quantization.h"
#include "api/compute/situ_glu.h"
#include "api/compute/xlogy.h"

static void as_bits(uint32_t x) { identity_tile_uint32(x); }
static uint32_t twice(uint32_t x) { return mul_unary_tile(x, bits(2)), x; }
static uint32_t filled(uint32_t x, float value) { return fill_tile(x, value), x; }
static uint32_t odd(uint32_t x) { return bitwise_or_tile<kI32>(x, 1), x; }
static uint32_t real(uint32_t x) { return typecast_tile<uint32_t(kI32), uint32_t(kF32)>(x), x; }

static uint32_t nan_if_negative(uint32_t x) {
    copy_dest_values(x, 3), ltz_tile(3);
    return where_tile<kF32>(3, filled(2, __builtin_nanf("")), x, x), x;
}
