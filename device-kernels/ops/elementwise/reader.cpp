// Reads X, and for an axpy Y too. For a fill it makes one piece, which the writer repeats.
#include "common/bits.hpp"
#include "common/padding.hpp"
#include "pieces.hpp"

template <class Tensor>
static bool fetch(const km::Reader& reader, const Pieces& p, const Tensor& tensor,
                  const Bytes sizes, uint32_t cb, uint32_t first, uint32_t count) {
    if (!reader.reserve(cb, kItem)) {
        return false;
    }
    const uint32_t item = get_write_ptr(cb);
    p.for_pieces(sizes, first, count,
                 [=, &tensor](uint32_t index, uint32_t page, uint32_t offset, uint32_t bytes) {
                     noc_async_read(tensor.get_noc_addr(page, offset), item + index * sizes.piece,
                                    bytes);
                 });
    return true;
}

/// Pushes an item. If Y is block float, clears the padding, which would affect its exponents.
static void push(const Pieces& p, const Bytes sizes, uint32_t cb, uint32_t first, uint32_t count) {
    for (uint32_t index = 0; p.last_columns < 32 && cb != kThrough && index < count; index++) {
        if ((first + index + 1) % p.across == 0) {
            ops::clear_padding(get_write_ptr(cb) + index * sizes.piece, sizes.piece,
                               sizes.element_bits, 32, 32, p.last_columns);
        }
    }
    cb_push_back(cb, kItem);
}

/// Reads X into buffer `cb`, and Y into kOldY if it is given.
static void read(const km::Reader& reader, const Pieces& p, const km::In& x, uint32_t cb,
                 const km::InOut* y = nullptr) {
    p.for_items([&](uint32_t first, uint32_t count) {
        if (!fetch(reader, p, x, p.x, cb, first, count) ||
            (y != nullptr && !fetch(reader, p, *y, p.y, kOldY, first, count))) {
            return false;
        }
        noc_async_read_barrier();
        push(p, p.x, cb, first, count);
        if (y != nullptr) {
            push(p, p.y, kOldY, first, count);
        }
        return true;
    });
}

/// The words of a piece, as `FillWordsArgs` describes them.
struct Words {
    uint32_t exponent_bytes, exponents, even, odd;
};

static Words words_of(const FillArgs& args) {
    uint32_t word = ops::bits_of(args.value);
    if (args.sizes[kYBits] == 16) {
        const bool is_nan = (word & 0x7FFFFFFF) > 0x7F800000;
        word = (is_nan ? (word & 0x80000000) | 0x7FC00000 : word + 0x7FFF + (word >> 16 & 1)) >> 16;
        word |= word << 16;
    }
    return {0, 0, word, word};
}

static void make_piece(const km::Reader& reader, const uint32_t (&sizes)[kSizes],
                       const Words words) {
    if (!reader.reserve(kThrough, kItem)) {
        return;
    }
    volatile tt_l1_ptr uint32_t* piece = km::l1(get_write_ptr(kThrough));
    const uint32_t bytes = sizes[kYPage] < sizes[kYPiece] ? sizes[kYPage] : sizes[kYPiece];
    for (uint32_t word = 0; 4 * word < bytes; word++) {
        const uint32_t elements = word % 2 == 0 ? words.even : words.odd;
        piece[word] = 4 * word < words.exponent_bytes ? words.exponents : elements;
    }
    cb_push_back(kThrough, kItem);
}

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        const uint32_t handler = km::handler(command), me = reader.me();
        if (handler == kHandlerCopy) {
            const auto args = reader.arguments<CopyArgs>(command);
            read(reader, {args.sizes, command, me}, args.x, kThrough);
        } else if (handler == kHandlerConvert) {
            const auto args = reader.arguments<ConvertArgs>(command);
            read(reader, {args.sizes, command, me}, args.x, kX);
        } else if (handler == kHandlerAxpy) {
            const auto args = reader.arguments<AxpyArgs>(command);
            read(reader, {args.sizes, command, me}, args.x, kX, &args.y);
        } else if (handler == kHandlerFill) {
            const auto args = reader.arguments<FillArgs>(command);
            make_piece(reader, args.sizes, words_of(args));
        } else if (handler == kHandlerFillWords) {
            const auto args = reader.arguments<FillWordsArgs>(command);
            make_piece(reader, args.sizes,
                       {args.exponent_bytes, args.exponents, args.even, args.odd});
        }
    });
}
