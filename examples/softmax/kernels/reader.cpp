// Feeds compute this core's share of the rows of tiles, after a tile of ones.
#include "handlers.h"

static bool read(const km::Reader& reader, uint32_t cb, uint32_t address, uint32_t first,
                 uint32_t tiles) {
    if (!reader.reserve(cb, tiles)) {
        return false;
    }
    const auto tensor = TensorAccessor(TensorAccessorArgs<0>(), address);
    for (uint32_t tile = 0; tile < tiles; tile++) {
        noc_async_read_page(first + tile, tensor, get_write_ptr(cb) + tile * get_tile_size(cb));
    }
    noc_async_read_barrier();
    cb_push_back(cb, tiles);
    return true;
}

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerSoftmax) {
            return;
        }
        const km::Group group = km::group_of(command, reader.me());
        const auto [start, rows] = km::partition(command.a3, group.rank, group.size);
        bool ok = read(reader, kOnes, command.a2, 0, 1);
        for (uint32_t row = start; ok && row < start + rows; row++) {
            ok = read(reader, kInput, command.a0, row * kWidth, kWidth);
        }
    });
}
