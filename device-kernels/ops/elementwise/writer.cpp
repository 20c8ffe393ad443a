// Writes Y: compute's results, the reader's copy of X, or the reader's one fill piece repeated.
#include "pieces.hpp"

/// Writes an item's pieces, which are `pitch` bytes apart.
template <class Tensor>
static void store(const Pieces& p, const Tensor& y, uint32_t item, uint32_t pitch, uint32_t first,
                  uint32_t count) {
    p.for_pieces(p.y, first, count,
                 [=, &y](uint32_t index, uint32_t page, uint32_t offset, uint32_t bytes) {
                     noc_async_write(item + index * pitch, y.get_noc_addr(page, offset), bytes);
                 });
    noc_async_writes_flushed();
}

template <class Args>
static bool fill(const km::Writer& writer, const km_command_t& command) {
    const auto args = writer.arguments<Args>(command);
    const Pieces p(args.sizes, command, writer.me());
    if (!writer.wait_front(kThrough, kItem)) {
        return false;
    }
    p.for_items([&](uint32_t first, uint32_t count) {
        store(p, args.y, get_read_ptr(kThrough), 0, first, count);
        return true;
    });
    cb_pop_front(kThrough, kItem);
    return true;
}

template <class Args>
static bool drain(const km::Writer& writer, const km_command_t& command, uint32_t cb) {
    const auto args = writer.arguments<Args>(command);
    const Pieces p(args.sizes, command, writer.me());
    return p.for_items([&](uint32_t first, uint32_t count) {
        if (!writer.wait_front(cb, kItem)) {
            return false;
        }
        store(p, args.y, get_read_ptr(cb), p.y.piece, first, count);
        cb_pop_front(cb, kItem);
        return true;
    });
}

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        switch (km::handler(command)) {
            case kHandlerCopy:
                return drain<CopyArgs>(writer, command, kThrough);
            case kHandlerConvert:
                return drain<ConvertArgs>(writer, command, kY);
            case kHandlerAxpy:
                return drain<AxpyArgs>(writer, command, kY);
            case kHandlerFill:
                return fill<FillArgs>(writer, command);
            case kHandlerFillWords:
                return fill<FillWordsArgs>(writer, command);
            default:
                return true;
        }
    });
}
