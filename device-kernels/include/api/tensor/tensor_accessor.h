// Finding the pages of a tensor, which is interleaved over the DRAM banks or sharded over L1.
#pragma once

#include "komorebi/api/sharded.h"
#include "komorebi/api/interleaved.h"

namespace tensor_accessor {

/// What TensorAccessor is for a tensor in DRAM.
template <typename Args>
class Interleaved {
    static_assert(Args::is_dram,
                  "these compile arguments are not the accessor of a tensor in DRAM: check the "
                  "number in TensorAccessorArgs<N> against the order of the program's arguments");

public:
    static constexpr bool is_dram = true;

    struct DSpec {
        static constexpr bool is_interleaved = true, is_dram = true;
    };

    KM_INLINE constexpr Interleaved(uint32_t address, uint32_t page_bytes)
        : bank_base_address(address), page_size(page_bytes) {}

    KM_INLINE uint64_t get_noc_addr(uint32_t page, uint32_t offset = 0, uint8_t = noc_index) const {
        return km::api::interleaved_page<true>(bank_base_address, get_aligned_page_size(), page,
                                               offset);
    }

    KM_INLINE constexpr uint32_t get_aligned_page_size() const { return (page_size + 63) & ~63u; }

    KM_INLINE constexpr uint32_t get_bank_base_address() const { return bank_base_address; }

    KM_INLINE auto pages(uint32_t first, uint32_t end, uint8_t noc = noc_index) const {
        return km::api::pages_of(*this, first, end, noc);
    }

    const uint32_t bank_base_address;
    const uint32_t page_size;
};

template <typename Args, bool = Args::is_sharded>
struct KindOf {
    using Type = Interleaved<Args>;
};

template <typename Args>
struct KindOf<Args, true> {
    using Type = Sharded<Args>;
};

}  // namespace tensor_accessor

/// A tensor: `TensorAccessor(TensorAccessorArgs<N>(), address)`.
template <typename Args>
class TensorAccessor : public tensor_accessor::KindOf<Args>::Type {
    using Kind = typename tensor_accessor::KindOf<Args>::Type;

public:
    /// From a name in `tensor::`.
    KM_INLINE explicit TensorAccessor(const Args& named) : TensorAccessor(named, Args::address()) {}

    KM_INLINE constexpr TensorAccessor(const Args&, uint32_t address,
                                       uint32_t page_bytes = Args::AlignedPageSize)
        : Kind(address, page_bytes) {}
};

template <typename Accessor>
constexpr bool has_get_aligned_page_size_v = requires(const Accessor& tensor) {
    tensor.get_aligned_page_size();
};
