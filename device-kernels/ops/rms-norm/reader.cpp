// Reads each row of tiles twice, the second time with the gains.
#include "common/padding.hpp"
#include "common/tiles.hpp"
#include "handlers.h"

static bool fetch_row(const km::Reader& reader, const RmsNormArgs& p, uint32_t row, bool gains) {
    for (uint32_t first = 0; first < p.across; first += kPiece) {
        if (!reader.reserve(kX, kPiece) || (gains && !reader.reserve(kGains, kPiece))) {
            return false;
        }
        const uint32_t tiles = ops::smaller(kPiece, p.across - first), item = get_write_ptr(kX);
        ops::read_pages(p.x, row * p.across + first, tiles, item);
        if (gains) {
            ops::read_pages(p.gains, first, tiles, get_write_ptr(kGains));
        }
        noc_async_read_barrier();
        if (first + tiles == p.across) {
            const uint32_t bytes = p.x.page_size;
            ops::clear_padding(item + (tiles - 1) * bytes, bytes, 16, p.height, 32, p.last_columns);
        }
        cb_push_back(kX, kPiece);
        if (gains) {
            cb_push_back(kGains, kPiece);
        }
    }
    return true;
}

void kernel_main() {
    km::Reader reader;
    ops::make_ones();
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerRmsNorm) {
            return;
        }
        const auto p = reader.arguments<RmsNormArgs>(command);
        const auto [first, rows] = ops::share_of(p.down, command, reader.me());
        for (uint32_t pass = 0; pass < 2 * rows; pass++) {
            if (!fetch_row(reader, p, first + pass / 2, pass % 2 == 1)) {
                return;
            }
        }
    });
}
