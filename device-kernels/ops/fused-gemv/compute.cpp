// Sums each block over k on the matrix unit, and finishes it in f32 on the vector unit.
#include "api/compute/compute_kernel_api.h"
#include "common/norm.hpp"
#include "walk.hpp"

using ops::kSpare;

KM_INLINE bool find_scale(const km::Compute& compute, const FusedGemvArgs& p, const Walk& walk) {
    ops::start_squares(kX);
    const bool whole = walk.for_pieces([&](km::Partition piece) KM_LAMBDA {
        if (!compute.wait_front(kX, p.piece_pages)) {
            return false;
        }
        for (uint32_t tile = 0; tile < piece.len; tile++) {
            const uint32_t page = page_in_piece(tile, piece.len);
            mul_tiles(kX, kX, page, page, 0);
        }
        if (!walk.keeps_x()) {
            cb_pop_front(kX, p.piece_pages);
        }
        return true;
    });
    if (whole) {
        ops::finish_squares(p.inverse_k, p.epsilon);
    }
    return whole;
}

KM_INLINE bool sum_over_k(const km::Compute& compute, const FusedGemvArgs& p, Walk& walk,
                          const Block& block) {
    const uint32_t width = block.registers;
    ops::start_matmuls(kX, kWeights, width);
    return walk.for_steps(block, [&](const Step& step) KM_LAMBDA {
        if ((step.takes_piece && !compute.wait_front(kX, p.piece_pages)) ||
            !compute.wait_front(step.cb, p.step_pages)) {
            return false;
        }
        const uint32_t first = step.k - step.piece.start, tiles = step.piece.len;
        for (uint32_t k = 0, cb = step.cb, depth = step.depth; k < depth; k++) {
            matmul_block(kX, cb, page_in_piece(first + k, tiles), k * width, 0, false, width, 1, 1);
        }
        cb_pop_front(step.cb, p.step_pages);
        if (step.drops_piece) {
            cb_pop_front(kX, p.piece_pages);
        }
        return true;
    });
}

/// Adds an item of a buffer to the first `count` registers, and pops it.
OPS_STEP bool add_item(const km::Compute& compute, const FusedGemvArgs& p, uint32_t cb,
                       uint32_t count) {
    if (!compute.wait_front(cb, p.block_pages)) {
        return false;
    }
    for (uint32_t tile = 0; tile < count; tile++) {
        ops::load(cb, tile, kSpare);
        add_binary_tile_init();
        add_binary_tile(tile, kSpare, tile);
    }
    cb_pop_front(cb, p.block_pages);
    return true;
}

KM_INLINE bool finish(const km::Compute& compute, const FusedGemvArgs& p, const Block& block) {
    if (p.norms) {
        ops::apply_scale(block.registers);
    }
    if (p.adds_bias && !add_item(compute, p, kAddend, block.registers)) {
        return false;
    }
    for (uint32_t tile = 0; p.gates && tile < block.columns; tile++) {
        silu_tile_init();
        silu_tile(block.columns + tile);
        ops::multiply(tile, 1, block.columns + tile);
    }
    if (p.adds_residual && !add_item(compute, p, residual_buffer(p), block.columns)) {
        return false;
    }
    ops::hand_over();
    if (p.writes_y) {
        ops::send(compute, block.columns, kY, p.block_pages);
    }
    if (p.writes_wide_y) {
        ops::send(compute, block.columns, kWideY, p.block_pages);
    }
    tile_regs_release();
    return true;
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup<SrcOrder::Reverse>(kX, kWeights, kY);
    compute.run([&](const km_command_t& command) KM_LAMBDA {
        if (km::handler(command) != kHandlerFusedGemv) {
            return;
        }
        const auto p = compute.arguments<FusedGemvArgs>(command);
        Walk walk(p, command, compute.me());
        const auto make = [&](const Block& block) KM_LAMBDA {
            tile_regs_acquire();
            return sum_over_k(compute, p, walk, block) && finish(compute, p, block);
        };
        if (walk.is_idle() || (walk.keeps_x() && !compute.wait_front(kX, p.piece_pages)) ||
            (p.norms && !find_scale(compute, p, walk)) || !walk.for_blocks(make)) {
            return;
        }
        if (walk.keeps_x()) {
            cb_pop_front(kX, p.piece_pages);
        }
        if (p.norms) {
            cb_pop_front(ops::kScale, 1);
        }
    });
}
