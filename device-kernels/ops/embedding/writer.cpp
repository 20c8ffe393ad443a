// Reads the tile that holds each token's part of a row, and picks the row out of it.
#include "common/tiles.hpp"
#include "handlers.h"

using ops::half_row, ops::kTileBytes;

static uint64_t tile_of(const EmbeddingArgs& p, uint32_t id, uint32_t part) {
    if (p.strip == 0) {
        return p.table.get_noc_addr(id / 32 * p.across + part);
    }
    const uint32_t tile = id / 32;
    return p.table.get_noc_addr(tile / p.strip * p.across + part, tile % p.strip * kTileBytes);
}

KM_INLINE volatile tt_l1_ptr uint16_t* elements_at(uint32_t address) {
    return reinterpret_cast<volatile tt_l1_ptr uint16_t*>(km::l1(address));
}

/// Copies the row, or for packed weights the column, `line` of a tile to a row of another.
static void copy_line(const EmbeddingArgs& p, uint32_t from, uint32_t line, uint32_t to,
                      uint32_t row) {
    const uint32_t height = p.y.page_size / (2 * ops::kHalfRowBytes), step = p.strip == 0 ? 1 : 16;
    for (uint32_t half = 0; half < 2; half++) {
        const auto* source =
            p.strip == 0 ? elements_at(from + half_row(32, line, half))
                         : elements_at(from + half_row(32, 16 * half, line / 16)) + line % 16;
        auto* target = elements_at(to + half_row(height, row, half));
        for (uint32_t element = 0; element < 16; element++) {
            target[element] = source[element * step];
        }
    }
}

static bool look_up(const km::Writer& writer, const EmbeddingArgs& p, km::Partition parts) {
    uint32_t ids[32];
    if (p.has_ids) {
        noc_async_read_page(0, p.ids, get_write_ptr(kIds));
        noc_async_read_barrier();
        km::target::fence();
    }
    for (uint32_t token = 0; token < p.tokens; token++) {
        ids[token] = p.has_ids ? km::l1(get_write_ptr(kIds))[token] : p.id;
        if (!ops::check_index(writer, ids[token], p.rows)) {
            return false;
        }
    }
    const uint32_t tiles = get_write_ptr(kTable), y = get_write_ptr(kY);
    for (uint32_t part = parts.start; part < parts.start + parts.len; part++) {
        for (uint32_t first = 0; first < p.tokens; first += kAtOnce) {
            const uint32_t count = ops::smaller(kAtOnce, p.tokens - first);
            for (uint32_t slot = 0; slot < count; slot++) {
                noc_async_read(tile_of(p, ids[first + slot], part), tiles + slot * kTileBytes,
                               kTileBytes);
            }
            noc_async_read_barrier();
            noc_async_writes_flushed();
            km::target::fence();
            for (uint32_t slot = 0; slot < count; slot++) {
                copy_line(p, tiles + slot * kTileBytes, ids[first + slot] % 32, y, first + slot);
            }
        }
        km::target::fence();
        noc_async_write_page(part, p.y, y);
    }
    return true;
}

void kernel_main() {
    km::Writer writer;
    cb_reserve_back(kIds, 1);
    cb_reserve_back(kTable, kAtOnce);
    cb_reserve_back(kY, 1);
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerEmbedding) {
            return true;
        }
        const auto p = writer.arguments<EmbeddingArgs>(command);
        return look_up(writer, p, ops::share_of(p.across, command, writer.me()));
    });
}
