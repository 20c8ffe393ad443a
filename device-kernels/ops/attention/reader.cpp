// For each query block, reads it, its keys and the mask, and receives other cores' states.
#include "share.hpp"

/// The first chunk brings the queries, and the last one the mask.
static bool fetch_chunk(const km::Reader& reader, const AttentionArgs& p, const Share& share,
                        uint32_t block, km::Partition chunk) {
    const bool first = chunk.start == share.key_tiles.start, masked = share.is_masked(chunk);
    if ((first && !reader.reserve(kQueries, p.width)) || (masked && !reader.reserve(kMask, 1)) ||
        !reader.reserve(kKeys, p.chunk * p.width)) {
        return false;
    }
    if (first) {
        ops::read_pages(p.queries, block * p.width, p.width, get_write_ptr(kQueries));
    }
    if (masked) {
        noc_async_read_page(p.batch ? 32 : p.position % 32, p.masks, get_write_ptr(kMask));
    }
    for (uint32_t part = 0; part < p.width; part++) {
        ops::read_pages(p.keys, share.page_of(p, block, chunk) + part, chunk.len,
                        get_write_ptr(kKeys) + part * chunk.len * ops::kTileBytes, p.width);
    }
    noc_async_read_barrier();
    if (first) {
        cb_push_back(kQueries, p.width);
    }
    if (masked) {
        cb_push_back(kMask, 1);
    }
    cb_push_back(kKeys, p.chunk * p.width);
    return true;
}

void kernel_main() {
    km::Reader reader;
    ops::make_ones();
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerAttention) {
            return;
        }
        const auto p = reader.arguments<AttentionArgs>(command);
        const Share share(p, command, reader.me());
        bool ok = ops::check_index(reader, p.position, p.positions);
        for (uint32_t done = 0; ok && done < share.blocks.len; done++) {
            const auto fetch = [&](km::Partition chunk) {
                return fetch_chunk(reader, p, share, share.blocks.start + done, chunk);
            };
            ok = share.for_chunks(p, fetch) &&
                 (share.ranks.size == 1 ||
                  km::reduce_arrive(reader, command, arrivals_of(p), share.ranks, km::kReduceTree));
        }
    });
}
