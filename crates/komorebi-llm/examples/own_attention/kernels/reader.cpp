// Reads this core's queries and the constants, and then the window's keys and values.
#include "handlers.h"

static bool read(const km::Reader& reader, uint32_t cb, const km::In& tensor, uint32_t first,
                 uint32_t pages) {
    if (!reader.reserve(cb, pages)) {
        return false;
    }
    for (uint32_t page = 0; page < pages; page++) {
        noc_async_read_page(first + page, tensor, get_write_ptr(cb) + page * tensor.page_size);
    }
    noc_async_read_barrier();
    cb_push_back(cb, pages);
    return true;
}

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        const auto args = reader.arguments<WindowedArgs>(command);
        const km::Group heads = km::group_of(command, reader.me());
        const uint32_t width = args.width, tiles = window_tiles(args), last = args.position / 32;
        bool ok = read(reader, kQueries, args.queries, heads.rank * width, width) &&
                  read(reader, kMask, args.constants, args.position % 32, 1) &&
                  read(reader, kOnes, args.constants, 32, 1);

        // Compute takes the values as a whole window, so a short one reads its first tile again.
        for (uint32_t index = 0; ok && index < kWindow; index++) {
            const uint32_t tile = index == 0 || index >= tiles ? 0 : last + 1 - tiles + index;
            const uint32_t page = args.keys.pages / heads.size * heads.rank + tile * width;
            ok = (index >= tiles || read(reader, kKeys, args.keys, page, width)) &&
                 read(reader, kValues, args.values, page, width);
        }
    });
}
