// Y has the heads side by side in tiles of one row, so each row of the result has pages of its own.
#include "handlers.h"

constexpr uint32_t kHalfRowBytes = 32, kFaceBytes = 512, kTileBytes = 2048;

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        const auto args = writer.arguments<WindowedArgs>(command);
        if (!writer.wait_front(kY, args.width)) {
            return false;
        }
        uint32_t page = km::group_of(command, writer.me()).rank * args.group * args.width;
        for (uint32_t row = 0; row < args.group; row++) {
            const uint32_t start = row / 16 * 2 * kFaceBytes + row % 16 * kHalfRowBytes;
            for (uint32_t tile = 0; tile < args.width; tile++, page++) {
                const uint32_t left = get_read_ptr(kY) + tile * kTileBytes + start;
                noc_async_write(left, get_noc_addr(page, args.y), kHalfRowBytes);
                noc_async_write(left + kFaceBytes, get_noc_addr(page, args.y, kHalfRowBytes),
                                kHalfRowBytes);
            }
        }
        noc_async_writes_flushed();
        cb_pop_front(kY, args.width);
        return true;
    });
}
