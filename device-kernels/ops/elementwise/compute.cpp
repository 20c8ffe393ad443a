// Passes each piece through DST. f32 is unpacked straight to DST and added on the vector unit, so
// nothing is truncated to the matrix unit's 11 bits.
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/binop_with_scalar.h"
#include "api/compute/pack.h"
#include "api/compute/reconfig_data_format.h"
#include "api/compute/reg_api.h"
#include "api/compute/tile_move_copy.h"
#include "common/bits.hpp"
#include "pieces.hpp"

static void load(uint32_t cb, uint32_t piece, uint32_t to, bool formats_differ) {
    if (formats_differ) {
        reconfig_data_format_srca(cb);
    }
    copy_init(cb);
    copy_tile(cb, piece, to);
}

/// Y = X, or if it `adds`, Y = `alpha` X + Y.
static void pass(const km::Compute& compute, const Pieces& p, bool adds, float alpha) {
    const bool formats_differ = p.x.piece != p.y.piece;
    p.for_items([&](uint32_t, uint32_t count) {
        if (!compute.wait_front(kX, kItem) || (adds && !compute.wait_front(kOldY, kItem))) {
            return false;
        }
        const bool room = compute.reserve_back(kY, kItem);
        for (uint32_t piece = 0; piece < count; piece++) {
            tile_regs_acquire();
            load(kX, piece, 0, formats_differ);
            if (adds) {
                load(kOldY, piece, 1, formats_differ);
                binop_with_scalar_tile_init();
                mul_unary_tile(0, ops::bits_of(alpha));
                add_binary_tile_init();
                add_binary_tile(0, 1, 0);
            }
            tile_regs_commit();
            tile_regs_wait();
            if (room) {
                pack_tile(0, kY);
            }
            tile_regs_release();
        }
        if (room) {
            cb_push_back(kY, kItem);
        }
        cb_pop_front(kX, kItem);
        if (adds) {
            cb_pop_front(kOldY, kItem);
        }
        return true;
    });
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(kX, kY);
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerConvert) {
            const auto args = compute.arguments<ConvertArgs>(command);
            pass(compute, {args.sizes, command, compute.me()}, false, 1);
        } else if (km::handler(command) == kHandlerAxpy) {
            const auto args = compute.arguments<AxpyArgs>(command);
            pass(compute, {args.sizes, command, compute.me()}, true, args.alpha);
        }
    });
}
