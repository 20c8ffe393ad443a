// Writes each query head where attention reads it, and appends keys and values to the cache.
#include "common/tiles.hpp"
#include "handlers.h"

/// Where a head's rows go: `count` of them from row `first`, to row `to_row` of the pages from
/// `page` on.
struct Place {
    uint32_t page, first, count, to_row;
};

/// A batch has a row of tiles for each head. One token has one for each 32 heads that share keys.
static Place place_of_query(const RotaryArgs& p, uint32_t head) {
    if (p.height == 32) {
        return {head * p.width, 0, 32, 0};
    }
    const uint32_t group = p.heads / p.kv_heads, member = head % group;
    return {(head / group * ((group + 31) / 32) + member / 32) * p.width, 0, 1, member % 32};
}

/// The rows of a batch that come before its position are not tokens.
static Place place_in_cache(const RotaryArgs& p, uint32_t kv_head) {
    const uint32_t page = kv_head * (p.keys.pages / p.kv_heads) + p.position / 32 * p.width;
    const uint32_t first = p.position % p.height;
    return {page, first, p.tokens - first, p.position % 32};
}

template <class Tensor>
static bool write_head(const km::Writer& writer, const RotaryArgs& p, uint32_t cb,
                       const Tensor& tensor, const Place place) {
    if (!writer.wait_front(cb, p.width)) {
        return false;
    }
    for (uint32_t tile = 0; tile < p.width; tile++) {
        const uint32_t from = get_read_ptr(cb) + tile * p.qkv.page_size, page = place.page + tile;
        if (place.count == 32) {
            noc_async_write_page(page, tensor, from);
            continue;
        }
        for (uint32_t row = 0; row < place.count; row++) {
            ops::write_row(from, p.height, place.first + row, tensor, page, place.to_row + row);
        }
    }
    noc_async_writes_flushed();
    cb_pop_front(cb, p.width);
    return true;
}

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerRotary) {
            return true;
        }
        const auto p = writer.arguments<RotaryArgs>(command);
        const auto [first, count] = ops::share_of(p.heads + p.kv_heads, command, writer.me());
        bool ok = true;
        for (uint32_t head = first; ok && head < first + count; head++) {
            if (head < p.heads) {
                ok = write_head(writer, p, kRotated, p.queries, place_of_query(p, head));
            } else {
                const Place place = place_in_cache(p, head - p.heads);
                ok = write_head(writer, p, kRotated, p.keys, place) &&
                     write_head(writer, p, kValueHead, p.values, place);
            }
        }
        return ok;
    });
}
