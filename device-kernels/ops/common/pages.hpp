// Tensors whose page size is known only at run time, so that one compiled kernel serves them all.
#pragma once

#include "komorebi/device/km_worker.hpp"

namespace ops {

/// The tensor at `address`. The kernel's first compile arguments must be any tensor's accessor.
KM_INLINE auto pages_at(uint32_t address, uint32_t page_bytes) {
    return TensorAccessor(TensorAccessorArgs<0>(), address, page_bytes);
}

}  // namespace ops
