// Which query blocks and which keys a core takes.
#pragma once

#include "common/tiles.hpp"
#include "handlers.h"
#include "komorebi/device/km_reduce.hpp"

/// A core with fewer key tiles would save less time than merging its state takes.
constexpr uint32_t kLeastKeyTiles = 4;

struct Share {
    uint32_t blocks_per_kv_head;
    km::Partition blocks, key_tiles;
    km::Group ranks;  // the cores that split the keys
    bool has_last_tile;

    KM_INLINE Share(const AttentionArgs& p, const km_command_t& command, uint32_t me)
        : blocks_per_kv_head(p.batch ? p.group : (p.group + 31) / 32) {
        const uint32_t all = p.kv_heads * blocks_per_kv_head, tiles = p.position / 32 + 1;
        const uint32_t most = ops::smaller(km::count(command) / all, 1u << p.slots);
        const uint32_t wanted = ops::smaller(most, tiles / kLeastKeyTiles);
        const uint32_t split = wanted > 1 ? wanted : 1, rank = me - km::first(command);
        blocks = km::partition(all, rank / split, km::count(command) / split);
        ranks = {me - rank % split, 1, split, rank % split};
        key_tiles = km::partition(tiles, ranks.rank, split);
        has_last_tile = ranks.rank + 1 == split;
    }

    /// Calls `visit(chunk)` for each chunk of the key tiles, until that returns false.
    template <class Visit>
    KM_INLINE bool for_chunks(const AttentionArgs& p, Visit visit) const {
        const uint32_t chunks = (key_tiles.len + p.chunk - 1) / p.chunk;
        for (uint32_t index = 0; index < chunks; index++) {
            const auto [start, len] = km::partition(key_tiles.len, index, chunks);
            if (!visit(km::Partition{key_tiles.start + start, len})) {
                return false;
            }
        }
        return true;
    }

    KM_INLINE bool is_masked(km::Partition chunk) const {
        return has_last_tile && chunk.start + chunk.len == key_tiles.start + key_tiles.len;
    }

    /// The first page of a chunk, in the keys and in the values.
    KM_INLINE uint32_t page_of(const AttentionArgs& p, uint32_t block, km::Partition chunk) const {
        return (block / blocks_per_kv_head * (p.positions / 32) + chunk.start) * p.width;
    }
};

KM_INLINE constexpr uint32_t state_pages(const AttentionArgs& p) { return kValuePages + p.width; }

KM_INLINE constexpr km::Arrival arrivals_of(const AttentionArgs& p) {
    return {kArrivals, p.slots * state_pages(p), state_pages(p)};
}
