// Reading in the order of slots, for the reader and the writer.
#pragma once

#include "walk.hpp"

/// The part of each page that is wanted.
struct Bytes {
    uint32_t offset, length;
};

/// Starts reading some slots of a piece of `tiles` pages from page `first`.
__attribute__((noinline)) inline void read_slots(const km::In& tensor, uint32_t first,
                                                 uint32_t tiles, km::Partition slots, Bytes part,
                                                 uint32_t to) {
    const bool joins =
        NUM_DRAM_BANKS == kWays && tensor.run == 0 && part.length == tensor.page_size;
    uint32_t slot = slots.start;
    for (uint32_t way = 0, left = slots.len; left > 0; way = (way + 1) % kWays) {
        const km::Partition own = slots_of(way, tiles);
        while (left > 0 && slot - own.start < own.len) {
            const uint32_t within = slot - own.start;
            const uint32_t pages = joins ? ops::smaller(left, own.len - within) : 1;
            noc_async_read(tensor.get_noc_addr(first + within * kWays + way, part.offset), to,
                           pages * part.length);
            slot += pages, left -= pages, to += pages * part.length;
        }
        slot = slot == tiles ? 0 : slot;
    }
}

/// Reads a step of a product's weights, and pushes it. A page of them is one k of a strip. Returns
/// false if a wait gave up.
inline bool fetch_step(const km::Core& core, const FusedGemvArgs& p, uint32_t product,
                       const Block& block, const Step& step) {
    if (!core.reserve(step.cb, p.step_pages)) {
        return false;
    }
    const uint32_t tile_bytes = p.weights.page_size / p.strip;
    read_slots(product == 0 ? p.weights : p.gate, block.column / p.strip * p.k + step.piece.start,
               step.piece.len, {step.slot, step.depth},
               {block.column % p.strip * tile_bytes, block.width * tile_bytes},
               get_write_ptr(step.cb));
    noc_async_read_barrier();
    cb_push_back(step.cb, p.step_pages);
    return true;
}
