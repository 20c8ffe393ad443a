// Sums each panel over k on the matrix unit, and finishes it in f32 on the vector unit.
//
// Only the pack processor learns that a reserve failed, so a failure skips only the packing. What
// has several callers is not inlined, since the three kernels nearly fill a card's room for code.
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/binop_with_scalar.h"
#include "api/compute/eltwise_unary/fill.h"
#include "api/compute/matmul.h"
#include "api/compute/pack.h"
#include "api/compute/reconfig_data_format.h"
#include "api/compute/reg_api.h"
#include "api/compute/tile_move_copy.h"
#include "api/compute/transpose.h"
#include "common/bits.hpp"
#include "common/step.hpp"
#include "panels.hpp"

/// Pops the empty pages with which a mover has filled a buffer of `pages` pages up to its end.
OPS_STEP static bool rewind(const km::Compute& compute, uint32_t cb, uint32_t pages) {
    uint32_t to_end = 0;
    UNPACK((to_end = km::target::pages_to_end_at_front(cb)));
    const uint32_t rest = km::target::share_from_unpack(to_end) % pages;
    if (rest > 0) {
        if (!compute.wait_front(cb, rest)) {
            return false;
        }
        cb_pop_front(cb, rest);
    }
    return true;
}

/// The matrix unit transposes only its right operand, so A is transposed through DST first.
static bool transpose_left(const km::Compute& compute, const MatmulArgs& p, uint32_t rows,
                           uint32_t depth) {
    const uint32_t pages = p.left_pages;
    const bool room = compute.reserve_back(kTransposed, pages);
    reconfig_data_format_srca(kLeft);
    pack_reconfig_data_format(kTransposed);
    pack_reconfig_l1_acc(0);
    transpose_init(kLeft);
    for (uint32_t row = 0; row < rows; row++) {
        for (uint32_t tile = row * p.step; tile < row * p.step + depth; tile++) {
            tile_regs_acquire();
            transpose_tile(kLeft, tile, 0);
            tile_regs_commit();
            tile_regs_wait();
            if (room) {
                pack_tile<true>(0, kTransposed, tile);
            }
            tile_regs_release();
        }
    }
    cb_pop_front(kLeft, pages);
    if (room) {
        cb_push_back(kTransposed, pages);
    }
    return compute.wait_front(kTransposed, pages);
}

/// Commits the DST registers, and packs them to C or adds them to the panel's sums in buffer
/// `sums`.
static void pack_block_of(const km::Compute& compute, const MatmulArgs& p, const Block block,
                          uint32_t sums, bool room) {
    tile_regs_commit();
    tile_regs_wait();
    if (p.direct && compute.reserve_back(kOutput, p.block_pages)) {
        for (uint32_t tile = 0; tile < block.rows * block.columns; tile++) {
            pack_tile(tile, kOutput);
        }
        cb_push_back(kOutput, p.block_pages);
    }
    for (uint32_t row = 0; room && row < block.rows; row++) {
        const uint32_t first = (block.row + row) * p.columns + block.column;
        for (uint32_t column = 0; column < block.columns; column++) {
            pack_tile<true>(row * block.columns + column, sums, first + column);
        }
    }
    tile_regs_release();
}

static bool multiply(const km::Compute& compute, const MatmulArgs& p, const Panel& panel) {
    const uint32_t step = p.step, columns = p.columns, transpose = p.transposes_right;
    const uint32_t left = p.transposes_left ? kTransposed : kLeft, left_pages = p.left_pages;
    const uint32_t sums = panel.ranks.rank > 0 ? kSentSums : kSums, right_pages = p.right_pages;
    if ((panel.rewinds_left() && !rewind(compute, kLeft, p.left_items * left_pages)) ||
        (panel.starts_lattice && !rewind(compute, kRight, kRightItems * right_pages))) {
        return false;
    }
    const bool holds = holds_sums(p), room = !p.direct && compute.reserve_back(sums, p.panel_pages);
    uint32_t kept = 0;      // pages of A that earlier steps have left in the buffer
    uint32_t prepared = 0;  // the block size and the buffer of B that the unit is set up for
    for (uint32_t k = 0, step_index = 0; k < panel.k.len; k += step, step_index++) {
        const uint32_t right = right_buffer(p, step_index), depth = smaller(step, panel.k.len - k);
        if (!compute.wait_front(kLeft, kept + left_pages) ||
            (p.transposes_left && !transpose_left(compute, p, panel.rows.len, depth)) ||
            !compute.wait_front(right, right_pages)) {
            return false;
        }
        if (p.transposes_left || (k == 0 && !p.direct)) {
            reconfig_full_operand(kRight, left);
            pack_reconfig_data_format(p.direct ? kOutput : sums);
            prepared = 0;
        }
        const bool starts = k == 0 || !holds, ends = k + depth == panel.k.len || !holds;
        if (!holds && k > 0) {
            pack_reconfig_l1_acc(1);
        }
        for_blocks(p, panel, [&](const Block block) {
            const uint32_t setting = right << 16 | block.rows << 8 | block.columns;
            if (setting != prepared) {
                matmul_block_init(left, right, transpose, block.columns, block.rows, step);
                prepared = setting;
            }
            if (starts) {
                tile_regs_acquire();
            }
            const uint32_t a = left, b = right, first = kept + block.row * step;
            const uint32_t count = depth, pitch = step, width = columns, transposed = transpose;
            for (uint32_t inner = 0, bank_rows = p.bank_rows; inner < count; inner++) {
                const uint32_t place = place_of(inner, bank_rows);
                matmul_block(a, b, first + place, place * width + block.column, 0, transposed,
                             block.columns, block.rows, pitch);
            }
            if (ends) {
                pack_block_of(compute, p, block, sums, room);
            }
            return true;
        });
        cb_pop_front(right, right_pages);
        if (panel.drops_left) {
            cb_pop_front(left, left_pages);
        } else {
            kept += left_pages;
        }
    }
    if (room) {
        cb_push_back(sums, p.panel_pages);
        pack_reconfig_l1_acc(0);
    }
    return true;
}

/// Copies tiles to DST, and reconfigures the unpacker only when their buffer changes.
class Loader {
public:
    OPS_STEP void load(uint32_t cb, uint32_t tile, uint32_t to) {
        if (cb != cb_) {
            reconfig_full_operand_srca(cb);
            cb_ = cb;
        }
        copy_init(cb);
        copy_tile(cb, tile, to);
    }

private:
    uint32_t cb_ = kOutput;
};

static void scale(uint32_t in, float factor) {
    constexpr uint32_t kOne = 0x3F800000;
    if (const uint32_t bits = ops::bits_of(factor); bits != kOne) {
        binop_with_scalar_tile_init();
        mul_unary_tile(in, bits);
    }
}

static void add_second_register() {
    add_binary_tile_init();
    add_binary_tile(0, 1, 0);
}

/// C = alpha (the sums of all ranks) + beta (the addend). With no k, there are no sums.
static bool finish(const km::Compute& compute, const MatmulArgs& p, const Panel& panel) {
    const km::Arrival arrivals = arrivals_of(p);
    if ((p.k > 0 && !compute.wait_front(kSums, p.panel_pages)) ||
        (p.split > 1 && !km::take(compute, arrivals))) {
        return false;
    }
    pack_reconfig_data_format(kOutput);
    Loader loader;
    const auto total = [&](uint32_t tile) {
        if (p.k == 0) {
            fill_tile_init();
            return fill_tile(0, 0.0f);
        }
        loader.load(kSums, tile, 0);
        for (uint32_t slot = 0; slot + 1 < p.split; slot++) {
            loader.load(kArrivals, km::slot_page(arrivals, slot) + tile, 1);
            add_second_register();
        }
        scale(0, p.product_factor);
    };
    const bool whole = for_blocks(p, panel, [&](const Block& block) {
        if (p.adds && !compute.wait_front(kAddend, p.block_pages)) {
            return false;
        }
        const bool room = compute.reserve_back(kOutput, p.block_pages);
        for (uint32_t tile = 0; tile < block.rows * block.columns; tile++) {
            tile_regs_acquire();
            total((block.row + tile / block.columns) * p.columns + block.column +
                  tile % block.columns);
            if (p.adds) {
                loader.load(kAddend, tile, 1);
                scale(1, p.addend_factor);
                add_second_register();
            }
            tile_regs_commit();
            tile_regs_wait();
            if (room) {
                pack_tile(0, kOutput);
            }
            tile_regs_release();
        }
        if (room) {
            cb_push_back(kOutput, p.block_pages);
        }
        if (p.adds) {
            cb_pop_front(kAddend, p.block_pages);
        }
        return true;
    });
    if (p.split > 1) {
        km::untake(arrivals);
    }
    if (p.k > 0) {
        cb_pop_front(kSums, p.panel_pages);
    }
    return whole;
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup<SrcOrder::Reverse>(kLeft, kRight, kOutput);
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul) {
            return;
        }
        auto p = compute.arguments<MatmulArgs>(command);
        if (!fit_to_group(p, command)) {
            return;
        } else if (p.direct) {
            // The last command may have left the formats of its sums.
            reconfig_full_operand(kRight, kLeft);
            pack_reconfig_data_format(kOutput);
        }
        for_panels(p, command, compute.me(), [&](const Panel& panel) {
            return (p.k == 0 || multiply(compute, p, panel)) &&
                   (p.direct || panel.ranks.rank > 0 || finish(compute, p, panel));
        });
    });
}
