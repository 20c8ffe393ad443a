// Functions of the vector unit that are exact, on A's tile in register 0 and B's in register 1.
#include "api/compute/binary_max_min.h"
#include "api/compute/copy_dest_values.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/comp.h"
#include "api/compute/eltwise_unary/hardtanh.h"
#include "api/compute/eltwise_unary/identity.h"
#include "api/compute/eltwise_unary/logical_not.h"
#include "api/compute/eltwise_unary/rounding.h"
#include "api/compute/eltwise_unary/rsub.h"
#include "api/compute/tile_move_copy.h"
#include "send.h"

constexpr uint32_t kHalf = 0x3F000000, kMinusOne = 0xBF800000;
constexpr auto kHeld = DST_ACCUM_MODE ? DataFormat::Float32 : DataFormat::Float16_b;

__attribute__((noinline)) void apply(void (*function)()) {
    send([=] {
        copy_tile(kA, 0, 0);
        copy_tile(kB, 0, 1);
        function();
    });
}

void kernel_main() {
    compute_kernel_hw_startup(kA, kOutput);
    cb_wait_front(kA, 1);
    cb_wait_front(kB, 1);
    copy_init(kA);
    apply([] { div_binary_tile_init(), div_binary_tile(1, 0, 0); });
    apply([] { binary_max_tile_init(), binary_max_tile(1, 0, 0); });
    apply([] { binary_min_tile_init(), binary_min_tile(0, 1, 0); });
    apply([] { copy_dest_values_init(), copy_dest_values<kHeld>(1, 0); });
    apply([] { rounding_op_tile_init(), floor_tile(0); });
    apply([] { ceil_tile(0); });
    apply([] { trunc_tile(0); });
    apply([] { frac_tile(0); });
    apply([] { unary_ge_tile_init(), unary_ge_tile(0, kHalf); });
    apply([] { unary_le_tile_init(), unary_le_tile(0, kHalf); });
    apply([] { unary_eq_tile_init(), unary_eq_tile(0, kHalf); });
    apply([] { logical_not_tile_init(), logical_not_tile<kHeld>(0); });
    apply([] { hardtanh_tile_init(), hardtanh_tile(0, kMinusOne, kHalf); });
    apply([] { rsub_tile_init(), rsub_tile(0, kHalf); });
    apply([] { identity_tile_init(), identity_tile(0); });
}
