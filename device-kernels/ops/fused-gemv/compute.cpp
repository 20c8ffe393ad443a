// Sums each block over k on the matrix unit, and finishes it in f32 on the vector unit. A block may
// fill the registers, so its sums go through L1 if there is anything to finish.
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
        for (uint32_t slot = 0; slot < piece.len; slot++) {
            mul_tiles(kX, kX, slot, slot, 0);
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
    const uint32_t width = block.width;
    ops::start_matmuls(kX, kWeights, width);
    return walk.for_steps(block, [&](const Step& step) KM_LAMBDA {
        if ((step.takes_piece && !compute.wait_front(kX, p.piece_pages)) ||
            !compute.wait_front(step.cb, p.step_pages)) {
            return false;
        }
        const uint32_t cb = step.cb, slots = step.piece.len, end = step.depth * width;
        for (uint32_t tile = 0, slot = step.slot; tile < end; tile += width) {
            matmul_block(kX, cb, slot, tile, 0, false, width, 1, 1);
            slot = slot + 1 == slots ? 0 : slot + 1;
        }
        cb_pop_front(cb, p.step_pages);
        if (step.drops_piece) {
            cb_pop_front(kX, p.piece_pages);
        }
        return true;
    });
}

/// Adds `count` tiles of a buffer to the registers from `to` on.
OPS_STEP void add_tiles_of(uint32_t cb, uint32_t first, uint32_t to, uint32_t count) {
    for (uint32_t tile = 0; tile < count; tile++) {
        ops::load(cb, first + tile, kSpare);
        add_binary_tile_init();
        add_binary_tile(to + tile, kSpare, to + tile);
    }
}

/// Leaves `count` finished tiles of the block in the first registers.
KM_INLINE void finish_tiles(const FusedGemvArgs& p, uint32_t first, uint32_t count) {
    const uint32_t products = p.gates ? 2 : 1;
    for (uint32_t product = 0; product < products; product++) {
        ops::load(kSums, product * p.block_pages + first, product * count, count);
    }
    if (p.norms) {
        ops::apply_scale(products * count);
    }
    for (uint32_t product = 0; p.adds_bias && product < products; product++) {
        add_tiles_of(kBias, product * p.block_pages + first, product * count, count);
    }
    for (uint32_t tile = 0; p.gates && tile < count; tile++) {
        silu_tile_init();
        silu_tile(count + tile);
        ops::multiply(tile, 1, count + tile);
    }
    if (p.adds_residual) {
        add_tiles_of(p.wide_residual ? kWideResidual : kResidual, first, 0, count);
    }
}

/// The items of Y that a block goes to. Only the pack processor learns that a reserve failed, so a
/// failure skips only the packing.
class Outputs {
public:
    KM_INLINE Outputs(const km::Compute& compute, const FusedGemvArgs& p)
        : pages_(p.block_pages),
          narrow_(p.writes_y && compute.reserve_back(kY, pages_)),
          wide_(p.writes_wide_y && compute.reserve_back(kWideY, pages_)) {}

    /// Packs the first `count` registers from page `first` on, and releases them all.
    KM_INLINE void pack(uint32_t first, uint32_t count) const {
        ops::hand_over();
        if (narrow_) {
            ops::pack(0, count, kY, first);
        }
        if (wide_) {
            ops::pack(0, count, kWideY, first);
        }
        tile_regs_release();
    }

    KM_INLINE void push() const {
        if (narrow_) {
            cb_push_back(kY, pages_);
        }
        if (wide_) {
            cb_push_back(kWideY, pages_);
        }
    }

private:
    uint32_t pages_;
    bool narrow_, wide_;
};

/// Takes a block from kSums to Y.
KM_INLINE bool finish(const km::Compute& compute, const FusedGemvArgs& p, const Block& block) {
    const uint32_t residual = p.wide_residual ? kWideResidual : kResidual;
    if ((p.adds_bias && !compute.wait_front(kBias, 2 * p.block_pages)) ||
        (p.adds_residual && !compute.wait_front(residual, p.block_pages))) {
        return false;
    }
    cb_wait_front(kSums, 2 * p.block_pages);
    const Outputs outputs(compute, p);
    const uint32_t most = p.gates ? kSpare / 2 : kSpare;
    for (uint32_t first = 0; first < block.columns; first += most) {
        const uint32_t count = ops::smaller(most, block.columns - first);
        tile_regs_acquire();
        finish_tiles(p, first, count);
        outputs.pack(first, count);
    }
    outputs.push();
    cb_pop_front(kSums, 2 * p.block_pages);
    if (p.adds_bias) {
        cb_pop_front(kBias, 2 * p.block_pages);
    }
    if (p.adds_residual) {
        cb_pop_front(residual, p.block_pages);
    }
    return true;
}

KM_INLINE bool make_block(const km::Compute& compute, const FusedGemvArgs& p, Walk& walk,
                          const Block& block) {
    for (uint32_t product = 0; product < walk.products(); product++) {
        tile_regs_acquire();
        if (!sum_over_k(compute, p, walk, block)) {
            return false;
        }
        if (!(p.norms || p.gates || p.adds_bias || p.adds_residual)) {
            const Outputs outputs(compute, p);
            outputs.pack(0, block.columns);
            outputs.push();
            return true;
        }
        ops::hand_over();
        cb_reserve_back(kSums, 2 * p.block_pages);
        ops::pack(0, block.columns, kSums, product * p.block_pages);
        tile_regs_release();
    }
    cb_push_back(kSums, 2 * p.block_pages);
    return finish(compute, p, block);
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
        const auto make = [&](const Block& block)
                              KM_LAMBDA { return make_block(compute, p, walk, block); };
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
