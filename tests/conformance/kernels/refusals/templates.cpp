// Template arguments of the vector unit's functions.
#include "api/compute/add_int_sfpu.h"
#include "api/compute/compute_kernel_api.h"
#include "api/compute/eltwise_unary/lerp.h"
#include "api/compute/eltwise_unary/mish.h"
#include "api/compute/eltwise_unary/recip.h"
#include "api/compute/eltwise_unary/typecast.h"
#include "either.h"

constexpr auto kF32 = DataFormat::Float32, kI32 = DataFormat::Int32;

// clang-format off
void kernel_main() {
    EITHER((abs_tile(0)), (abs_tile<true>(0)))
    EITHER((tanh_tile_init<true, false>()), (tanh_tile_init<true, false, false>()))
    EITHER((mish_tile_init<false>()), (mish_tile_init()))
    EITHER((recip_tile_init<ReciprocalDestAcc::BF16>()), (recip_tile_init<true>()))
    EITHER((typecast_tile_init<uint32_t(kF32), uint32_t(kI32)>()), (typecast_tile_init()))
    EITHER((add_int_tile<kI32>(0, 1, 0)), (add_int_tile(0, 1, 0)))
    EITHER((add_int_tile<kI32>(0, 1, 0)), (add_int_tile<kF32>(0, 1, 0)))
    EITHER((lerp_tile<kF32>(0, 1, 2, 0)), (lerp_tile(0, 1, 2, 0)))
}
// clang-format on
