// Typed arguments: the tensors that a handler's struct may hold.
//
// In `handlers.h`, a struct `NameArgs` declares the arguments of the handler `kHandlerName`, and
// each kernel gets them from `arguments<NameArgs>(command)`. The host reads the same struct.
// This includes km_worker.hpp.
#pragma once

#include <stdint.h>

#include "komorebi/device/km_worker.hpp"

// For the assertions that the SDK compiles after each kernel.
#define KM_TYPED_ARGUMENTS 1

namespace km {

/// What a handler does with a tensor. The host orders commands by it.
enum class Use { kRead, kWrite, kReadWrite };

/// A tensor in DRAM, or a view of one. It is its own accessor, so it goes wherever a TensorAccessor
/// does. `src/command/block.rs` writes these six words.
template <Use kUse>
struct TensorArg {
    static constexpr bool is_dram = true;
    static constexpr bool kWritable = kUse != Use::kRead;

    uint32_t pages;      // how many it has
    uint32_t page_size;  // the bytes that a read or a write of a page moves

    // The runtime's own. A view's pages are runs of `run` pages of its allocation, from page
    // `first` on and `pitch` apart. `run` is 0 if there is only one.
    uint32_t base, first, run, pitch;

    KM_INLINE constexpr uint32_t get_aligned_page_size() const { return page_size; }

    /// The page of the whole allocation that is page `page` of this tensor.
    KM_INLINE constexpr uint32_t stored_page(uint32_t page) const {
        return first + (run == 0 ? page : page / run * pitch + page % run);
    }

#ifndef COMPILE_FOR_TRISC
    /// The NoC address of a byte of a page.
    KM_RUNTIME uint64_t get_noc_addr(uint32_t page, uint32_t offset = 0,
                                     uint8_t noc = noc_index) const {
        target::charge(run == 0 ? 10 : 40);
        const uint32_t stored = stored_page(page);
        const uint64_t address = get_noc_addr_from_bank_id<true>(
            stored % NUM_DRAM_BANKS, base + stored / NUM_DRAM_BANKS * page_size + offset, noc);
        return target::guarded(address, page, pages, kWritable);
    }
#endif
};

/// A tensor that the handler only reads.
using In = TensorArg<Use::kRead>;
/// A tensor that it only writes.
using Out = TensorArg<Use::kWrite>;
/// A tensor that it reads and writes.
using InOut = TensorArg<Use::kReadWrite>;

namespace detail {

template <class A, class B>
constexpr bool kSameType = false;
template <class A>
constexpr bool kSameType<A, A> = true;

}  // namespace detail
}  // namespace km

#ifndef COMPILE_FOR_TRISC

// These three are not declared for any accessor on every target, as `noc_async_read_page` is.

template <km::Use kUse>
KM_INLINE uint64_t get_noc_addr(uint32_t page, const km::TensorArg<kUse>& tensor,
                                uint32_t offset = 0, uint8_t noc = noc_index) {
    return tensor.get_noc_addr(page, offset, noc);
}

template <km::Use kUse>
KM_INLINE void noc_async_read_tile(uint32_t page, const km::TensorArg<kUse>& tensor, uint32_t to,
                                   uint32_t offset = 0, uint8_t noc = noc_index) {
    noc_async_read_page(page, tensor, to, offset, noc);
}

template <km::Use kUse>
KM_INLINE void noc_async_write_tile(uint32_t page, const km::TensorArg<kUse>& tensor, uint32_t from,
                                    uint8_t noc = noc_index) {
    noc_async_write_page(page, tensor, from, 0, 0, noc);
}

template <typename Endpoint>
struct noc_traits_t;

/// An endpoint of `Noc`: `{.page_id = 3, .offset_bytes = 64}`. It does not name that class, so that
/// only a kernel which uses the object API compiles its headers.
template <km::Use kUse>
struct noc_traits_t<km::TensorArg<kUse>> {
    struct src_args_type {
        uint32_t page_id = 0, offset_bytes = 0;
    };
    using dst_args_type = src_args_type;

    template <auto kSide, class Network>
    static KM_INLINE uint64_t src_addr(const km::TensorArg<kUse>& tensor, const Network& noc,
                                       const src_args_type& at) {
        static_assert(kSide == decltype(kSide)::NOC,
                      "a tensor in DRAM is the source of a read, or the target of a write");
        return tensor.get_noc_addr(at.page_id, at.offset_bytes, noc.get_noc_id());
    }

    template <auto kSide, class Network>
    static KM_INLINE uint64_t dst_addr(const km::TensorArg<kUse>& tensor, const Network& noc,
                                       const dst_args_type& at) {
        return src_addr<kSide>(tensor, noc, at);
    }
};

#endif
