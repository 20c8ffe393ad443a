// Sums each block over all of k in the registers, and packs it.
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/matmul.h"
#include "api/compute/pack.h"
#include "api/compute/reg_api.h"
#include "handlers.h"

static bool multiply(const km::Compute& compute, const Product& p, const Block& block) {
    const uint32_t left_pages = p.rows * p.step;
    uint32_t held = 0;  // pages of A that earlier steps have left in the buffer
    for (uint32_t k = 0; k < p.k; k += p.step) {
        if (!compute.wait_front(kLeft, held + left_pages) ||
            !compute.wait_front(kRight, p.step * p.columns)) {
            return false;
        }
        const uint32_t depth = p.depth(k), columns = p.columns, step = p.step;
        const Block size = block;
        for (uint32_t inner = 0; inner < depth; inner++) {
            matmul_block(kLeft, kRight, held + inner, inner * columns, 0, false, size.columns,
                         size.rows, step);
        }
        cb_pop_front(kRight, p.step * p.columns);
        if (block.drops_left) {
            cb_pop_front(kLeft, left_pages);
        } else {
            held += left_pages;
        }
    }
    return true;
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup<SrcOrder::Reverse>(kLeft, kRight, kOutput);
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul) {
            return;
        }
        const Product p(command);
        p.for_blocks(km::group_of(command, compute.me()), [&](const Block& block) {
            matmul_block_init(kLeft, kRight, false, block.columns, block.rows, p.step);
            tile_regs_acquire();
            const bool ok = multiply(compute, p, block);
            tile_regs_commit();
            tile_regs_wait();
            if (ok && compute.reserve_back(kOutput, p.rows * p.columns)) {
                for (uint32_t tile = 0; tile < block.rows * block.columns; tile++) {
                    pack_tile(tile, kOutput);
                }
                cb_push_back(kOutput, p.rows * p.columns);
            }
            tile_regs_release();
            return ok;
        });
    });
}
