// Sums and maxima of a tile's rows, columns or all its elements.
#pragma once

#include "api/compute/common.h"

// 0.59 wants these as defaults for its template arguments.
#ifndef REDUCE_OP
#define REDUCE_OP PoolType::SUM
#endif
#ifndef REDUCE_DIM
#define REDUCE_DIM ReduceDim::REDUCE_ROW
#endif
#include <compute_kernel_api/reduce.h>

namespace km::forward {
/// 0.59 asks again, when a reduction ends, which buffer it was for.
inline uint32_t reduce_output;
}  // namespace km::forward

namespace ckernel {

template <PoolType type, ReduceDim dim>
ALWI void reduce_init(uint32_t in, uint32_t scaler, uint32_t out) {
    PACK((km::forward::reduce_output = out));
    reduce_init_short<type, dim>(in, scaler, out);
}

ALWI void reduce_uninit(uint32_t = 0) { reduce_revert_delta(km::forward::reduce_output); }

}  // namespace ckernel
