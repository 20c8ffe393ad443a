// Finding the pages of a tensor that is interleaved over the DRAM banks.
#pragma once

#include "api/tensor/tensor_accessor_args.h"
#include "komorebi/primitives/noc.h"

/// A tensor: `TensorAccessor(TensorAccessorArgs<N>(), address)`.
template <typename Args>
class TensorAccessor {
    static_assert(!Args::is_sharded,
                  "this target lacks TensorAccessor for sharded tensors; if the tensor is not "
                  "sharded, check the number in TensorAccessorArgs<N>");
    static_assert(Args::is_dram || Args::is_sharded,
                  "these compile arguments are not the accessor of a tensor in DRAM: check the "
                  "number in TensorAccessorArgs<N> against the order of the program's arguments");

public:
    static constexpr bool is_dram = true;

    struct DSpec {
        static constexpr bool is_interleaved = true, is_dram = true;
    };

    /// From a name in `tensor::`.
    KM_INLINE explicit TensorAccessor(const Args& named) : TensorAccessor(named, Args::address()) {}

    KM_INLINE constexpr TensorAccessor(const Args&, uint32_t address,
                                       uint32_t page_bytes = Args::AlignedPageSize)
        : bank_base_address(address), page_size(page_bytes) {}

    KM_INLINE uint64_t get_noc_addr(uint32_t page, uint32_t offset = 0, uint8_t = noc_index) const {
        km::target::accessed_page(bank_base_address, get_aligned_page_size(), page);
        // An address that does not fit stays wrong, and does not wrap into another tensor.
        const uint64_t address =
            uint64_t{page / NUM_DRAM_BANKS} * get_aligned_page_size() + bank_base_address + offset;
        return km::target::dram_address(page % NUM_DRAM_BANKS,
                                        address | -uint32_t{address >> 32 != 0});
    }

    KM_INLINE constexpr uint32_t get_aligned_page_size() const { return (page_size + 63) & ~63u; }

    KM_INLINE constexpr uint32_t get_bank_base_address() const { return bank_base_address; }

    const uint32_t bank_base_address;
    const uint32_t page_size;
};

template <typename Accessor>
constexpr bool has_get_aligned_page_size_v = requires(const Accessor& tensor) {
    tensor.get_aligned_page_size();
};
