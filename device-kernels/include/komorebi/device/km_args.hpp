// Typed arguments: the tensors that a handler's struct may hold.
//
// In `handlers.h`, a struct `NameArgs` declares the arguments of the handler `kHandlerName`, and
// each kernel gets them from `arguments<NameArgs>(command)`. The host reads the same struct.
#pragma once

#include <stdint.h>

#include "komorebi/target.hpp"

namespace km {

/// What a handler does with a tensor. The host orders commands by it.
enum class Use { kRead, kWrite, kReadWrite };

/// A tensor in DRAM, or a view of one. It is its own accessor, so it goes wherever a TensorAccessor
/// does. `src/command/block.rs` writes these six words.
template <Use kUse>
struct TensorArg {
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
        return target::guarded(address, page, pages, kUse != Use::kRead);
    }
#endif
};

/// A tensor that the handler only reads.
using In = TensorArg<Use::kRead>;
/// A tensor that it only writes.
using Out = TensorArg<Use::kWrite>;
/// A tensor that it reads and writes.
using InOut = TensorArg<Use::kReadWrite>;

}  // namespace km
