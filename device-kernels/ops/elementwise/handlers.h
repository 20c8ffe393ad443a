// Copy, fill, convert and axpy, from a tensor X to a tensor Y of the same shape and layout.
//
// These ops do not depend on an element's position. So a page is cut into pieces of at most 1,024
// elements, and compute treats each piece as a tile, even if it is part of a row.
#pragma once

#include "komorebi/device/km_worker.hpp"

constexpr uint32_t kHandlerCopy = 1;     // a0: X, a1: Y
constexpr uint32_t kHandlerFill = 2;     // a1: Y, a2: a word of exponents, a3 and a4: of elements
constexpr uint32_t kHandlerConvert = 3;  // a0: X, a1: Y
constexpr uint32_t kHandlerAxpy = 4;     // a0: X, a1: Y, a2: alpha

constexpr uint32_t kX = 0;
constexpr uint32_t kOldY = 1;
constexpr uint32_t kThrough = 2;  // from the reader straight to the writer
constexpr uint32_t kY = 16;

/// Pieces in an item of each buffer.
constexpr uint32_t kItem = ITEM_PIECES;

inline bool computes(const km_command_t& command) {
    return km::handler(command) == kHandlerConvert || km::handler(command) == kHandlerAxpy;
}

/// Sizes in one tensor.
struct Bytes {
    uint32_t page, piece, element_bits;
};

/// The program's arguments, in the order of `Elementwise::program` on the host.
struct ProgramArgs {
    uint32_t pieces, per_page;
    uint32_t across, last_columns;  // tiles in a row, and the columns of its last that must stay
    uint32_t exponent_bytes;        // of a piece of Y
    Bytes x, y;

    template <class Kernel>
    explicit ProgramArgs(const Kernel& kernel) {
        uint32_t next = 0;
        const auto read = [&](auto&... words) { ((words = kernel.arg(next++)), ...); };
        read(pieces, per_page, across, last_columns, exponent_bytes);
        read(x.page, x.piece, x.element_bits, y.page, y.piece, y.element_bits);
    }

    /// Calls `visit(first, count)` for each of a core's items, until that returns false.
    template <class Visit>
    bool for_items(const km_command_t& command, uint32_t me, Visit visit) const {
        const km::Partition run =
            km::partition(pieces, me - km::first(command), km::count(command));
        for (uint32_t done = 0; done < run.len; done += kItem) {
            if (!visit(run.start + done, run.len - done < kItem ? run.len - done : kItem)) {
                return false;
            }
        }
        return true;
    }

    /// Calls `move(index, page, offset, bytes)` for each piece of an item.
    template <class Move>
    void for_pieces(const Bytes sizes, uint32_t first, uint32_t count, Move move) const {
        const uint32_t each = per_page;
        for (uint32_t index = 0; index < count; index++) {
            const uint32_t offset = (first + index) % each * sizes.piece;
            const uint32_t rest = sizes.page - offset;
            move(index, (first + index) / each, offset, rest < sizes.piece ? rest : sizes.piece);
        }
    }
};
