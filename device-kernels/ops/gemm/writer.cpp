// Writes each row of tiles of each panel.
// Not for a Tensix: its program uses km::Vector.
#include "common/pages.hpp"
#include "handlers.h"

void kernel_main() {
    km::Writer writer;
    const Problem p(writer);
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul) {
            return true;
        }
        const uint32_t bytes = p.output_tile_bytes();
        const auto c = ops::pages_at(Arguments(command).c, bytes);
        return p.for_panels(command, writer.me(), [&](const Panel& panel) {
            for (uint32_t row = 0; row < panel.rows.tiles; row++) {
                if (!writer.wait_front(kOutput, 1)) {
                    return false;
                }
                const uint32_t from = get_read_ptr(kOutput), first = p.output_page(panel, row);
                for (uint32_t column = 0; column < panel.columns.tiles; column++) {
                    noc_async_write(from + column * bytes, c.get_noc_addr(first + column), bytes);
                }
                noc_async_writes_flushed();
                cb_pop_front(kOutput, 1);
            }
            return true;
        });
    });
}
