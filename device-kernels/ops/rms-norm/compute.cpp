// Finds each row's scale in a first pass, and applies it in a second.
#include "common/norm.hpp"
#include "handlers.h"

KM_INLINE bool normalise_row(const km::Compute& compute, const RmsNormArgs& p) {
    ops::start_squares(kX);
    for (uint32_t first = 0; first < p.across; first += kPiece) {
        if (!compute.wait_front(kX, kPiece)) {
            return false;
        }
        for (uint32_t tile = 0; tile < ops::smaller(kPiece, p.across - first); tile++) {
            mul_tiles(kX, kX, tile, tile, 0);
        }
        cb_pop_front(kX, kPiece);
    }
    ops::finish_squares(p.inverse_length, p.epsilon);

    for (uint32_t first = 0; first < p.across; first += kPiece) {
        if (!compute.wait_front(kX, kPiece) || !compute.wait_front(kGains, kPiece)) {
            return false;
        }
        const uint32_t tiles = ops::smaller(kPiece, p.across - first);
        ops::normalise(kX, kGains, 0, tiles);
        ops::hand_over();
        if (compute.reserve_back(kY, kPiece)) {
            ops::pack(0, tiles, kY);
            cb_push_back(kY, kPiece);
        }
        tile_regs_release();
        cb_pop_front(kX, kPiece);
        cb_pop_front(kGains, kPiece);
    }
    cb_pop_front(ops::kScale, 1);
    return true;
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(kX, kGains, kY);
    compute.run([&](const km_command_t& command) KM_LAMBDA {
        if (km::handler(command) != kHandlerRmsNorm) {
            return;
        }
        const auto p = compute.arguments<RmsNormArgs>(command);
        uint32_t rows = ops::share_of(p.down, command, compute.me()).len;
        while (rows > 0 && normalise_row(compute, p)) {
            rows--;
        }
    });
}
