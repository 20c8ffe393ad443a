// Reading and writing runs of a tensor's pages. This includes km_worker.hpp.
#pragma once

#include "komorebi/device/km_worker.hpp"

#ifndef COMPILE_FOR_TRISC

namespace km {

/// The tensor at `address`, whose accessor is at compile argument `kFirst`.
template <uint32_t kFirst>
struct Tensor : decltype(TensorAccessor(TensorAccessorArgs<kFirst>(), 0u)) {
    using Accessor = decltype(TensorAccessor(TensorAccessorArgs<kFirst>(), 0u));

    KM_INLINE explicit Tensor(uint32_t address) : Accessor(TensorAccessorArgs<kFirst>(), address) {}

    /// Where the next tensor's compile arguments start.
    KM_INLINE static constexpr uint32_t next_compile_time_args_offset() {
        return TensorAccessorArgs<kFirst>::next_compile_time_args_offset();
    }
};

/// Starts to read `pages` neighbouring pages to `address` in L1. They need the read barrier. On one
/// card it cannot fail, so it is always true. `tensor` is a km::Tensor or a typed argument.
template <uint32_t = 0, class Accessor>
KM_INLINE bool read_pages(const Core&, const km_command_t&, const Accessor& tensor, uint32_t first,
                          uint32_t pages, uint32_t address) {
    for (uint32_t page = 0; page < pages; page++) {
        noc_async_read_page(first + page, tensor, address + page * tensor.get_aligned_page_size());
    }
    return true;
}

/// The same for writes, which need the write barrier.
template <uint32_t = 0, class Accessor>
KM_INLINE bool write_pages(const Core&, const km_command_t&, const Accessor& tensor, uint32_t first,
                           uint32_t pages, uint32_t address) {
    for (uint32_t page = 0; page < pages; page++) {
        noc_async_write_page(first + page, tensor, address + page * tensor.get_aligned_page_size());
    }
    return true;
}

}  // namespace km

#endif
