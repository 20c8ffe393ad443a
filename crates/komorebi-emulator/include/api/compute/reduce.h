// Sums and maxima of a tile's rows, columns or elements, on the matrix unit.
//
// Results go to a register's first column, row or element, and join what is there. The first row of
// each face of the scaler tile weighs the elements: an average is a sum with a scaler of 1 / n.
#pragma once

#include "komorebi/emulator/reduction.h"

namespace ckernel {

/// A sum of rows has the scaler in source register A and the data in B; every other reduction has
/// them the other way round. Until reduce_uninit(), the packer writes zeros for all but the
/// results.
template <PoolType pool, ReduceDim dim, bool = DST_ACCUM_MODE>
KM_INLINE void reduce_init(uint32_t /*cb*/, uint32_t /*scaler*/, uint32_t /*out*/) {
    KM_CALL(configure, (km_reduction<pool, dim>()), 0);
    KM_CALL(configure_packer, km::emulator::kEdgeOfInit, static_cast<uint32_t>(dim));
}

template <PoolType pool, ReduceDim dim, bool = DST_ACCUM_MODE>
KM_INLINE void reduce_tile(uint32_t cb, uint32_t scaler, uint32_t tile, uint32_t scaler_tile,
                           uint32_t to) {
    KM_CALL(reduce_tile, (km_reduction<pool, dim>()), km::emulator::tile(cb, tile),
            km::emulator::tile(scaler, scaler_tile), to);
}

KM_INLINE void reduce_uninit(uint32_t = 0) { llk_pack_reduce_mask_clear(); }

}  // namespace ckernel
