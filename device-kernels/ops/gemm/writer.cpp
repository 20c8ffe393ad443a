// Writes each row of tiles of each panel.
// Not for a Tensix: its program uses km::Vector.
#include "panels.hpp"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul) {
            return true;
        }
        const auto p = writer.arguments<MatmulArgs>(command);
        const uint32_t bytes = p.c.page_size;
        return for_panels(p, command, writer.me(), [&](const Panel& panel) {
            for (uint32_t row = 0; row < panel.rows.tiles; row++) {
                if (!writer.wait_front(kOutput, 1)) {
                    return false;
                }
                const uint32_t from = get_read_ptr(kOutput), first = output_page(p, panel, row);
                for (uint32_t column = 0; column < panel.columns.tiles; column++) {
                    noc_async_write(from + column * bytes, p.c.get_noc_addr(first + column), bytes);
                }
                noc_async_writes_flushed();
                cb_pop_front(kOutput, 1);
            }
            return true;
        });
    });
}
