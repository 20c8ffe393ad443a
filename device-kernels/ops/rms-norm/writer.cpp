// Writes Y, a piece at a time.
#include "common/tiles.hpp"
#include "handlers.h"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerRmsNorm) {
            return true;
        }
        const auto p = writer.arguments<RmsNormArgs>(command);
        const auto [first_row, rows] = ops::share_of(p.down, command, writer.me());
        for (uint32_t row = first_row; row < first_row + rows; row++) {
            for (uint32_t first = 0; first < p.across; first += kPiece) {
                if (!writer.wait_front(kY, kPiece)) {
                    return false;
                }
                ops::write_pages(get_read_ptr(kY), p.y, row * p.across + first,
                                 ops::smaller(kPiece, p.across - first));
                noc_async_writes_flushed();
                cb_pop_front(kY, kPiece);
            }
        }
        return true;
    });
}
