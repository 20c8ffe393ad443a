// Which pieces of a tensor a core takes, and where they are.
#pragma once

#include "handlers.h"
#include "komorebi/device/km_worker.hpp"

/// Pieces in an item of each buffer.
constexpr uint32_t kItem = ITEM_PIECES;

/// Sizes in one tensor.
struct Bytes {
    uint32_t page, piece, element_bits;
};

struct Pieces {
    km::Partition share;
    uint32_t in_page, across, last_columns;
    Bytes x, y;

    Pieces(const uint32_t (&sizes)[kSizes], const km_command_t& command, uint32_t me)
        : share(km::partition(sizes[kPieces], me - km::first(command), km::count(command))),
          in_page(sizes[kPiecesInPage]),
          across(sizes[kTilesInRow]),
          last_columns(sizes[kLastColumns]),
          x{sizes[kXPage], sizes[kXPiece], sizes[kXBits]},
          y{sizes[kYPage], sizes[kYPiece], sizes[kYBits]} {}

    /// Calls `visit(first, count)` for each of a core's items, until that returns false.
    template <class Visit>
    bool for_items(Visit visit) const {
        const km::Partition run = share;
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
        const uint32_t each = in_page;
        for (uint32_t index = 0; index < count; index++) {
            const uint32_t offset = (first + index) % each * sizes.piece;
            const uint32_t rest = sizes.page - offset;
            move(index, (first + index) / each, offset, rest < sizes.piece ? rest : sizes.piece);
        }
    }
};
