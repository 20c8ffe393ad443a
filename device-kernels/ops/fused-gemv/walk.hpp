// The order in which all three kernels go through a core's work.
#pragma once

#include "common/tiles.hpp"
#include "handlers.h"

/// Columns of Y that are made together. With a gate, each has two registers.
struct Block {
    uint32_t column, columns, registers;
};

/// A range of k for one block. It lies within one piece of X.
struct Step {
    uint32_t k, depth;
    uint32_t cb;  // that holds its weights
    km::Partition piece;
    bool takes_piece, drops_piece;
};

/// A piece's tiles lie in L1 bank by bank, so that one read can bring all those of a bank.
constexpr uint32_t kWays = 8;

KM_INLINE constexpr uint32_t page_in_piece(uint32_t tile, uint32_t tiles) {
    return tile % kWays * ((tiles + kWays - 1) / kWays) + tile / kWays;
}

class Walk {
public:
    KM_INLINE Walk(const FusedGemvArgs& p, const km_command_t& command, uint32_t me)
        : p_(p), columns_(ops::share_of(p.n, command, me)), turn_(me) {}

    KM_INLINE bool is_idle() const { return columns_.len == 0; }

    /// An X of one piece is read once. A longer one is read for the norm and for each block.
    KM_INLINE bool keeps_x() const { return p_.k <= p_.piece_pages; }

    /// These three call `visit` for each, until that returns false.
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
        // An epilogue needs a spare register, and even widths are the quickest to emulate.
        const bool plain = !(p_.norms || p_.gates || p_.adds_bias || p_.adds_residual);
        const uint32_t end = columns_.start + columns_.len, each = p_.gates ? 2 : 1;
        for (uint32_t column = columns_.start, columns = 0; column < end; column += columns) {
            const uint32_t most = plain ? p_.strip - column % p_.strip : ops::kRegisters - 2;
            columns = ops::smaller(ops::smaller(most, p_.block_pages) / each, end - column);
            if (!visit(Block{column, columns, columns * each})) {
                return false;
            }
        }
        return true;
    }

    template <class Visit>
    KM_INLINE bool for_steps(const Block& block, Visit visit) {
        const uint32_t most = p_.step_tiles / block.registers, period = p_.writer_period;
        const bool streams = !keeps_x();
        return for_pieces([&](km::Partition piece) KM_LAMBDA {
            const uint32_t end = piece.start + piece.len;
            for (uint32_t k = piece.start; k < end; k += most) {
                const uint32_t cb =
                    period != 0 && ++turn_ % period == 0 ? kWriterWeights : kWeights;
                if (!visit(Step{k, ops::smaller(most, end - k), cb, piece,
                                streams && k == piece.start, streams && k + most >= end})) {
                    return false;
                }
            }
            return true;
        });
    }

private:
    const FusedGemvArgs& p_;
    km::Partition columns_;
    uint32_t turn_;  // starts at the core's number, so that the two NoCs are both busy at any time
};

#ifndef COMPILE_FOR_TRISC

/// Starts reading a block's tiles for a step. A page of packed weights is one k of a strip.
inline void read_strips(const FusedGemvArgs& p, const km::In& packed, const Block& block,
                        const Step& step, uint32_t to, uint32_t tile_bytes) {
    const uint32_t pitch = block.registers * tile_bytes;
    for (uint32_t done = 0, run = 0; done < block.columns; done += run) {
        const uint32_t column = block.column + done, within = column % p.strip;
        const uint32_t first = column / p.strip * p.k + step.k;
        run = ops::smaller(p.strip - within, block.columns - done);
        for (uint32_t k = 0; k < step.depth; k++) {
            noc_async_read(packed.get_noc_addr(first + k, within * tile_bytes),
                           to + k * pitch + done * tile_bytes, run * tile_bytes);
        }
    }
}

/// Reads a step's weights, and pushes them. Returns false if a wait gave up.
inline bool fetch_step(const km::Core& core, const FusedGemvArgs& p, const Block& block,
                       const Step& step) {
    if (!core.reserve(step.cb, p.step_pages)) {
        return false;
    }
    const uint32_t item = get_write_ptr(step.cb), tile_bytes = p.weights.page_size / p.strip;
    read_strips(p, p.weights, block, step, item, tile_bytes);
    if (p.gates) {
        read_strips(p, p.gate, block, step, item + block.columns * tile_bytes, tile_bytes);
    }
    noc_async_read_barrier();
    cb_push_back(step.cb, p.step_pages);
    return true;
}

#endif
