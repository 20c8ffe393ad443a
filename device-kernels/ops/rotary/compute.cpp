// Normalises each head if asked, and turns each pair (a, b) into (a cos - b sin, b cos + a sin).
#include "common/norm.hpp"
#include "handlers.h"

/// Takes a head from kHead to kNormed.
KM_INLINE void normalise_head(const RotaryArgs& p) {
    ops::start_squares(kHead);
    for (uint32_t tile = 0; tile < p.width; tile++) {
        mul_tiles(kHead, kHead, tile, tile, 0);
    }
    ops::finish_squares(p.inverse_length, p.epsilon);
    cb_reserve_back(kNormed, p.width);
    for (uint32_t first = 0; first < p.width; first += ops::kSpare) {
        const uint32_t tiles = ops::smaller(ops::kSpare, p.width - first);
        ops::normalise(kHead, kGains, first, tiles);
        ops::hand_over();
        ops::pack(0, tiles, kNormed, first);
        tile_regs_release();
    }
    cb_push_back(kNormed, p.width);
    cb_pop_front(ops::kScale, 1);
    cb_pop_front(kGains, p.width);
    cb_pop_front(kHead, p.width);
    cb_wait_front(kNormed, p.width);
}

KM_INLINE void rotate(const km::Compute& compute, const RotaryArgs& p, uint32_t cb) {
    const uint32_t half = p.width / 2;
    const bool room = compute.reserve_back(kRotated, p.width);
    ops::start_products(cb, kAngles);
    pack_reconfig_data_format(kRotated);
    for (uint32_t a = 0; a < half; a++) {
        const uint32_t b = half + a, cosine = a, sine = half + a, minus_sine = 2 * half + a;
        tile_regs_acquire();
        mul_tiles(cb, kAngles, a, cosine, 0);
        mul_tiles(cb, kAngles, b, minus_sine, 0);
        mul_tiles(cb, kAngles, b, cosine, 1);
        mul_tiles(cb, kAngles, a, sine, 1);
        ops::hand_over();
        if (room) {
            pack_tile<true>(0, kRotated, a);
            pack_tile<true>(1, kRotated, b);
        }
        tile_regs_release();
    }
    if (room) {
        cb_push_back(kRotated, p.width);
    }
    cb_pop_front(cb, p.width);
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(kHead, kAngles, kRotated);
    compute.run([&](const km_command_t& command) KM_LAMBDA {
        if (km::handler(command) != kHandlerRotary) {
            return;
        }
        const auto p = compute.arguments<RotaryArgs>(command);
        const uint32_t heads = ops::share_of(p.heads + p.kv_heads, command, compute.me()).len;
        const uint32_t angles = p.width / 2 * 3;
        if (heads == 0 || !compute.wait_front(kAngles, angles)) {
            return;
        }
        for (uint32_t head = 0; head < heads; head++) {
            if (!compute.wait_front(kHead, p.width) ||
                (p.norms && !compute.wait_front(kGains, p.width))) {
                return;
            }
            if (p.norms) {
                normalise_head(p);
            }
            rotate(compute, p, p.norms ? kNormed : kHead);
        }
        cb_pop_front(kAngles, angles);
    });
}
