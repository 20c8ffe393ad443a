// Reads each block's tiles of A and B, a step at a time.
#include "handlers.h"

constexpr auto kOperand = TensorAccessorArgs<0>();

/// Starts to read `rows` x `columns` tiles from page `first` of a matrix that is `width` tiles
/// wide, into an item that is `pitch` tiles wide.
static void read_tiles(uint32_t tensor, uint32_t first, uint32_t width, uint32_t rows,
                       uint32_t columns, uint32_t cb, uint32_t pitch) {
    const auto matrix = TensorAccessor(kOperand, tensor);
    const uint32_t item = get_write_ptr(cb);
    const uint32_t bytes = get_tile_size(cb);
    for (uint32_t row = 0; row < rows; row++) {
        for (uint32_t column = 0; column < columns; column++) {
            noc_async_read_page(first + row * width + column, matrix,
                                item + (row * pitch + column) * bytes);
        }
    }
}

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul) {
            return;
        }
        const Product p(command);
        p.for_blocks(km::group_of(command, reader.me()), [&](const Block& block) {
            const uint32_t left_pages = block.loads_left ? p.rows * p.step : 0;
            for (uint32_t k = 0; k < p.k; k += p.step) {
                if (!reader.reserve(kLeft, left_pages) ||
                    !reader.reserve(kRight, p.step * p.columns)) {
                    return false;
                }
                if (block.loads_left) {
                    read_tiles(p.a, block.row * p.k + k, p.k, block.rows, p.depth(k), kLeft,
                               p.step);
                }
                read_tiles(p.b, k * p.n + block.column, p.n, p.depth(k), block.columns, kRight,
                           p.columns);
                noc_async_read_barrier();
                cb_push_back(kLeft, left_pages);
                cb_push_back(kRight, p.step * p.columns);
            }
            return true;
        });
    });
}
