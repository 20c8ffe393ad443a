// Copies tile x to registers 0 and 1 and tile y to register 2, applies a case, and packs register
// 0. As in tt-metal's examples, SFPI has no include and no init.
#include "api/compute/tile_move_copy.h"
#include "cases.h"

namespace ckernel::sfpu {

template <typename Function>
void combine(uint32_t a, uint32_t b, uint32_t out, Function function) {
    for (int vector = 0; vector < 8; vector++, dst_reg++) {
        dst_reg[out * 32] = function(vFloat(dst_reg[a * 32]), vFloat(dst_reg[b * 32]));
    }
}

template <int first, int second>
void scale(float amount) {
    for (int vector = 0; vector < 8; vector++) {
        const vFloat x = dst_reg[vector];
        dst_reg[vector] = x * float(first * second) + amount;
    }
}

void shift(float amount) { scale<1, 1>(amount); }

void subtract(uint32_t a, uint32_t b, uint32_t out) {
    combine(a, b, out, [](const vFloat& x, const vFloat& y) { return x - y; });
}

}  // namespace ckernel::sfpu

using Function = vFloat (*)(const vFloat&, const vFloat&);

#define OF_X_AND_Y(...)                                                              \
    SFPU_BINARY_CALL(                                                                \
        DST_SYNC_MODE, DST_ACCUM_MODE, combine, (Function), 1, 2, 0, VectorMode::RC, \
        [](const vFloat& x, [[maybe_unused]] const vFloat& y) { return vFloat(__VA_ARGS__); })

// clang-format off
ALWI void apply(uint32_t line) {
    switch (line) {
    CASE(OF_X_AND_Y(min(x, y)))
    CASE(OF_X_AND_Y(max(x, y)))
    CASE(OF_X_AND_Y(clamp(x, -1.0f, 2.0f)))
    CASE(OF_X_AND_Y(symmetric_clamp(x, 1.5f)))
    CASE(OF_X_AND_Y(copysgn(x, y)))
    CASE(OF_X_AND_Y(setsgn(x, 1)))
    CASE(OF_X_AND_Y(setman(x, exman(y))))
    CASE(OF_X_AND_Y(as<vFloat>(exman(x, MantissaMode::WithUnitBit))))
    CASE(OF_X_AND_Y(addexp(x, -2)))
    CASE(SFPU_UNARY_CALL(DST_SYNC_MODE, DST_ACCUM_MODE, scale, (2, 4), 0, VectorMode::RC, 0.5f))
    CASE(SFPU_UNARY_CALL_NO_TEMPLATE_ARGS(DST_SYNC_MODE, DST_ACCUM_MODE, shift, 0, VectorMode::RC, 3.0f))
    CASE(SFPU_BINARY_CALL_NO_TEMPLATE_ARGS(DST_SYNC_MODE, DST_ACCUM_MODE, subtract, 1, 2, 0, VectorMode::RC))
    }
}
// clang-format on

void kernel_main() {
    compute_kernel_hw_startup(0, 16);
    copy_init(0);
    cb_wait_front(0, 2);
    cb_reserve_back(16, 1);
    acquire_dst();
    copy_tile(0, 0, 0), copy_tile(0, 0, 1), copy_tile(0, 1, 2);
    apply(get_arg_val<uint32_t>(1));
    pack_tile(0, 16);
    release_dst();
    cb_push_back(16, 1);
    cb_pop_front(0, 2);
}
