// The order in which all three kernels go through a core's work.
//
// Pages that are 8 apart are neighbours in a card's DRAM, and one read can bring them all. So a
// piece of k is taken bank by bank: 0, 8, 16, ..., 1, 9, 17, ... A tile's place in that order is
// its slot. Each strip of the weights starts at another bank, so that all banks are busy.
#pragma once

#include "common/tiles.hpp"
#include "handlers.h"

constexpr uint32_t kWays = 8;

/// The slots of one bank's tiles, in a piece of so many.
KM_INLINE constexpr km::Partition slots_of(uint32_t way, uint32_t tiles) {
    return km::partition(tiles, way, kWays);
}

/// Columns of Y that are made together. They lie in one strip.
struct Block {
    uint32_t column, columns;
    uint32_t width;  // with the padding that makes the last strip whole, so that its reads can join
};

/// Some slots of one piece, for one block. After the piece's last slot comes its first.
struct Step {
    km::Partition piece;
    uint32_t slot, depth;
    uint32_t cb;  // that holds its weights
    bool takes_piece, drops_piece;
};

/// Each `for_` method calls `visit` until that returns false.
class Walk {
public:
    KM_INLINE Walk(const FusedGemvArgs& p, const km_command_t& command, uint32_t me)
        : p_(p), columns_(columns_of(p, command, me)), turn_(me) {}

    KM_INLINE bool is_idle() const { return columns_.len == 0; }

    /// An X of one piece is read once. A longer one is read for the norm and for each product.
    KM_INLINE bool keeps_x() const { return p_.k <= p_.piece_pages; }

    /// For each block there is a product with W, and then perhaps one with G.
    KM_INLINE uint32_t products() const { return p_.gates ? 2 : 1; }

    template <class Visit>
    KM_INLINE bool for_pieces(Visit visit) const {
        for (uint32_t k = 0; k < p_.k; k += p_.piece_pages) {
            if (!visit(km::Partition{k, ops::smaller(p_.piece_pages, p_.k - k)})) {
                return false;
            }
        }
        return true;
    }

    template <class Visit>
    KM_INLINE bool for_blocks(Visit visit) const {
        const uint32_t end = columns_.start + columns_.len;
        for (uint32_t column = columns_.start, columns = 0; column < end; column += columns) {
            columns = ops::smaller(p_.strip - column % p_.strip, end - column);
            columns = ops::smaller(columns, p_.block_pages);
            const bool pads =
                column % p_.strip == 0 && column + columns == p_.n && p_.strip <= p_.block_pages;
            if (!visit(Block{column, columns, pads ? p_.strip : columns})) {
                return false;
            }
        }
        return true;
    }

    /// The steps of one product.
    template <class Visit>
    KM_INLINE bool for_steps(const Block& block, Visit visit) {
        const uint32_t most = p_.step_tiles / block.width, way = block.column / p_.strip % kWays;
        const bool streams = !keeps_x();
        return for_pieces([&](km::Partition piece) KM_LAMBDA {
            const uint32_t first = slots_of(way, piece.len).start;
            for (uint32_t done = 0; done < piece.len; done += most) {
                const uint32_t cb = ++turn_ % p_.writer_period == 0 ? kWriterWeights : kWeights;
                if (!visit(Step{piece, (first + done) % piece.len,
                                ops::smaller(most, piece.len - done), cb, streams && done == 0,
                                streams && done + most >= piece.len})) {
                    return false;
                }
            }
            return true;
        });
    }

private:
    /// Whole strips, if they can be shared out evenly enough.
    KM_INLINE static km::Partition columns_of(const FusedGemvArgs& p, const km_command_t& command,
                                              uint32_t me) {
        const uint32_t strips = (p.n + p.strip - 1) / p.strip, cores = km::count(command);
        const uint32_t unit = strips % cores == 0 || strips > 16 * cores ? p.strip : 1;
        const auto [start, len] = ops::share_of((p.n + unit - 1) / unit, command, me);
        return {start * unit, ops::smaller(len * unit, p.n - start * unit)};
    }

    const FusedGemvArgs& p_;
    km::Partition columns_;
    uint32_t turn_;  // starts at the core's number, so that both NoCs are busy at any time
};
