// The parts of a reduction's set-up, which ttnn's helpers also call one by one.
#pragma once

#include "api/compute/common.h"

namespace ckernel {

template <PoolType pool, ReduceDim dim>
KM_INLINE constexpr uint32_t km_reduction() {
    static_assert(pool != PoolType::MIN, "the matrix unit has no minimum; use sfpu_reduce()");
    return operation(km::emulator::kReduce, pool == PoolType::MAX ? pool : PoolType::SUM, dim);
}

/// The emulator has one set-up for math and unpack, which math's half makes.
template <PoolType pool, ReduceDim dim, bool, MathFidelity>
KM_INLINE void llk_math_reduce_init(uint32_t, uint32_t) {
    KM_CALL(configure, (km_reduction<pool, dim>()), 0);
}

template <PoolType, ReduceDim>
KM_INLINE void llk_unpack_AB_reduce_init(uint32_t cb, uint32_t scaler) {
    km::emulator::fact(cb, km::emulator::kPages), km::emulator::fact(scaler, km::emulator::kPages);
}

enum class p_dim_stride_target { IGNORE, FACE_ROW_MAJOR };

template <bool, p_dim_stride_target>
KM_INLINE void llk_unpack_reconfig_data_format_srca(uint32_t old, uint32_t cb) {
    reconfig_data_format_srca(old, cb);
}

template <bool>
KM_INLINE void llk_math_reconfig_data_format_srca(uint32_t old, uint32_t cb) {
    reconfig_data_format_srca(old, cb);
}

/// Makes the packer write zeros for all but a reduction's results.
template <ReduceDim dim, PackMode = PackMode::Default>
KM_INLINE void llk_pack_reduce_mask_config(uint32_t) {
    KM_CALL(configure_packer, km::emulator::kEdge, static_cast<uint32_t>(dim));
}

KM_INLINE void llk_pack_reduce_mask_clear() {
    KM_CALL(configure_packer, km::emulator::kEdge, km::emulator::kNoEdge);
}

}  // namespace ckernel
