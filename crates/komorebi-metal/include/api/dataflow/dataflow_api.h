// tt-metal 0.81's data-movement API over 0.59. What is missing here fails to compile.
#pragma once

#include <dataflow_api.h>

#include "api/tensor/tensor_accessor.h"

template <bool kDram>
FORCE_INLINE void noc_async_read_page(uint32_t page, const TensorAccessor<kDram>& tensor,
                                      uint32_t to, uint32_t offset = 0, uint8_t noc = noc_index) {
    noc_async_read(tensor.get_noc_addr(page, offset, noc), to, tensor.get_aligned_page_size(), noc);
}

/// With `bytes` 0, the whole page.
template <bool kDram>
FORCE_INLINE void noc_async_write_page(uint32_t page, const TensorAccessor<kDram>& tensor,
                                       uint32_t from, uint32_t bytes = 0, uint32_t offset = 0,
                                       uint8_t noc = noc_index) {
    noc_async_write(from, tensor.get_noc_addr(page, offset, noc),
                    bytes != 0 ? bytes : tensor.get_aligned_page_size(), noc);
}

template <bool kDram>
FORCE_INLINE void noc_async_read_tile(uint32_t page, const TensorAccessor<kDram>& tensor,
                                      uint32_t to, uint32_t offset = 0, uint8_t noc = noc_index) {
    noc_async_read_page(page, tensor, to, offset, noc);
}

template <bool kDram>
FORCE_INLINE void noc_async_write_tile(uint32_t page, const TensorAccessor<kDram>& tensor,
                                       uint32_t from, uint8_t noc = noc_index) {
    noc_async_write_page(page, tensor, from, 0, 0, noc);
}
