// Reads X, and for an axpy Y too. For a fill it makes one piece, which the writer repeats.
#include "common/padding.hpp"
#include "common/pages.hpp"
#include "handlers.h"

static bool fetch(const km::Reader& reader, const ProgramArgs& p, uint32_t tensor,
                  const Bytes sizes, uint32_t cb, uint32_t first, uint32_t count) {
    if (!reader.reserve(cb, kItem)) {
        return false;
    }
    const auto pages = ops::pages_at(tensor, sizes.page);
    const uint32_t item = get_write_ptr(cb);
    p.for_pieces(
        sizes, first, count, [=](uint32_t index, uint32_t page, uint32_t offset, uint32_t bytes) {
            noc_async_read(pages.get_noc_addr(page, offset), item + index * sizes.piece, bytes);
        });
    return true;
}

/// Pushes an item. If Y is block float, clears the padding, which would affect its exponents.
static void push(const ProgramArgs& p, const Bytes sizes, uint32_t cb, uint32_t first,
                 uint32_t count) {
    for (uint32_t index = 0; p.last_columns < 32 && cb != kThrough && index < count; index++) {
        if ((first + index + 1) % p.across == 0) {
            ops::clear_padding(get_write_ptr(cb) + index * sizes.piece, sizes.piece,
                               sizes.element_bits, 32, 32, p.last_columns);
        }
    }
    cb_push_back(cb, kItem);
}

static void make_piece(const km::Reader& reader, const ProgramArgs& p,
                       const km_command_t& command) {
    if (!reader.reserve(kThrough, kItem)) {
        return;
    }
    volatile tt_l1_ptr uint32_t* piece = km::l1(get_write_ptr(kThrough));
    const uint32_t bytes = p.y.page < p.y.piece ? p.y.page : p.y.piece;
    for (uint32_t word = 0; 4 * word < bytes; word++) {
        const uint32_t elements = word % 2 == 0 ? command.a3 : command.a4;
        piece[word] = 4 * word < p.exponent_bytes ? command.a2 : elements;
    }
    cb_push_back(kThrough, kItem);
}

void kernel_main() {
    km::Reader reader;
    const ProgramArgs p(reader);
    reader.run([&](const km_command_t& command) {
        const uint32_t handler = km::handler(command);
        if (handler == kHandlerFill) {
            return make_piece(reader, p, command);
        } else if (handler != kHandlerCopy && !computes(command)) {
            return;
        }
        const uint32_t cb = handler == kHandlerCopy ? kThrough : kX;
        const bool adds = handler == kHandlerAxpy;
        p.for_items(command, reader.me(), [&](uint32_t first, uint32_t count) {
            if (!fetch(reader, p, command.a0, p.x, cb, first, count) ||
                (adds && !fetch(reader, p, command.a1, p.y, kOldY, first, count))) {
                return false;
            }
            noc_async_read_barrier();
            push(p, p.x, cb, first, count);
            if (adds) {
                push(p, p.y, kOldY, first, count);
            }
            return true;
        });
    });
}
