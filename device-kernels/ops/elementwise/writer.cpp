// Writes Y: compute's results, the reader's copy of X, or the reader's one fill piece repeated.
#include "common/pages.hpp"
#include "handlers.h"

/// Starts to write an item's pieces, which are `pitch` bytes apart.
static void store(const ProgramArgs& p, uint32_t tensor, uint32_t item, uint32_t pitch,
                  uint32_t first, uint32_t count) {
    const auto pages = ops::pages_at(tensor, p.y.page);
    p.for_pieces(p.y, first, count,
                 [=](uint32_t index, uint32_t page, uint32_t offset, uint32_t bytes) {
                     noc_async_write(item + index * pitch, pages.get_noc_addr(page, offset), bytes);
                 });
}

static bool fill(const km::Writer& writer, const ProgramArgs& p, const km_command_t& command) {
    if (!writer.wait_front(kThrough, kItem)) {
        return false;
    }
    p.for_items(command, writer.me(), [&](uint32_t first, uint32_t count) {
        store(p, command.a1, get_read_ptr(kThrough), 0, first, count);
        noc_async_writes_flushed();
        return true;
    });
    cb_pop_front(kThrough, kItem);
    return true;
}

void kernel_main() {
    km::Writer writer;
    const ProgramArgs p(writer);
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerFill) {
            return fill(writer, p, command);
        } else if (km::handler(command) != kHandlerCopy && !computes(command)) {
            return true;
        }
        const uint32_t cb = computes(command) ? kY : kThrough;
        return p.for_items(command, writer.me(), [&](uint32_t first, uint32_t count) {
            if (!writer.wait_front(cb, kItem)) {
                return false;
            }
            store(p, command.a1, get_read_ptr(cb), p.y.piece, first, count);
            noc_async_writes_flushed();
            cb_pop_front(cb, kItem);
            return true;
        });
    });
}
