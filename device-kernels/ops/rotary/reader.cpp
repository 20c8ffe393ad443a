// Reads the angles, and then this core's heads. A key head brings its value head.
#include "common/tiles.hpp"
#include "handlers.h"

static bool start_read(const km::Reader& reader, const km::In& tensor, uint32_t item,
                       uint32_t pages, uint32_t cb) {
    const bool room = reader.reserve(cb, pages);
    if (room) {
        ops::read_pages(tensor, item * pages, pages, get_write_ptr(cb));
    }
    return room;
}

static bool fetch_head(const km::Reader& reader, const RotaryArgs& p, uint32_t head, bool first) {
    const bool is_key = head >= p.heads;
    const uint32_t angles = p.width / 2 * 3;
    if ((first && !start_read(reader, p.angles, p.position / p.height, angles, kAngles)) ||
        !start_read(reader, p.qkv, head, p.width, kHead) ||
        (p.norms && !start_read(reader, p.gains, is_key, p.width, kGains)) ||
        (is_key && !start_read(reader, p.qkv, head + p.kv_heads, p.width, kValueHead))) {
        return false;
    }
    noc_async_read_barrier();
    if (first) {
        cb_push_back(kAngles, angles);
    }
    cb_push_back(kHead, p.width);
    if (p.norms) {
        cb_push_back(kGains, p.width);
    }
    if (is_key) {
        cb_push_back(kValueHead, p.width);
    }
    return true;
}

void kernel_main() {
    km::Reader reader;
    ops::make_ones();
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerRotary) {
            return;
        }
        const auto p = reader.arguments<RotaryArgs>(command);
        const auto [first, count] = ops::share_of(p.heads + p.kv_heads, command, reader.me());
        bool ok = ops::check_index(reader, p.position, p.positions) &&
                  ops::check_index(reader, p.position % p.height, p.tokens);
        for (uint32_t head = first; ok && head < first + count; head++) {
            ok = fetch_head(reader, p, head, head == first);
        }
    });
}
