// Finds the pages of an interleaved tensor.
#pragma once

#include <dataflow_api.h>

#include "api/tensor/tensor_accessor_args.h"

template <bool kDram>
struct TensorAccessor : InterleavedAddrGen<kDram> {
    template <class Args>
    FORCE_INLINE TensorAccessor(const Args&, uint32_t address,
                                uint32_t page_bytes = Args::AlignedPageSize)
        : InterleavedAddrGen<kDram>{address, page_bytes} {}

    /// As in 0.81, the size that it was given, whether or not that is aligned.
    FORCE_INLINE uint32_t get_aligned_page_size() const { return this->page_size; }
};

template <class Args, class... Rest>
TensorAccessor(const Args&, Rest...) -> TensorAccessor<Args::is_dram>;
