// Writes each block to C.
#include "handlers.h"

void kernel_main() {
    constexpr auto layout = TensorAccessorArgs<0>();
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul) {
            return true;
        }
        const Product p(command);
        const auto c = TensorAccessor(layout, p.c);
        const uint32_t bytes = get_tile_size(kOutput);
        return p.for_blocks(km::group_of(command, writer.me()), [&](const Block& block) {
            if (!writer.wait_front(kOutput, p.rows * p.columns)) {
                return false;
            }
            uint32_t from = get_read_ptr(kOutput);
            for (uint32_t row = block.row; row < block.row + block.rows; row++) {
                for (uint32_t column = 0; column < block.columns; column++, from += bytes) {
                    noc_async_write_page(row * p.n + block.column + column, c, from);
                }
            }
            noc_async_writes_flushed();
            cb_pop_front(kOutput, p.rows * p.columns);
            return true;
        });
    });
}
