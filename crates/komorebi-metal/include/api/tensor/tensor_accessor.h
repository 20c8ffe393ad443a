// Finds the pages of an interleaved tensor.
#pragma once

#include <dataflow_api.h>

#include "api/tensor/tensor_accessor_args.h"

template <bool kDram>
class TensorAccessor {
public:
    template <class Args>
    FORCE_INLINE TensorAccessor(const Args&, uint32_t address,
                                uint32_t page_bytes = Args::get_aligned_page_size())
        : pages_{address, page_bytes} {}

    FORCE_INLINE uint64_t get_noc_addr(uint32_t page, uint32_t offset = 0,
                                       uint8_t noc = noc_index) const {
        return pages_.get_noc_addr(page, offset, noc);
    }

    FORCE_INLINE uint32_t get_aligned_page_size() const { return pages_.page_size; }

private:
    InterleavedAddrGen<kDram> pages_;
};

template <class Args, class... Rest>
TensorAccessor(const Args&, Rest...) -> TensorAccessor<Args::is_dram>;
