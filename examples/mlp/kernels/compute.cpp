// The activation: the square of a ReLU.
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/relu.h"
#include "api/compute/pack.h"
#include "api/compute/reg_api.h"
#include "api/compute/tile_move_copy.h"
#include "handlers.h"

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(kInput, kOutput);
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerActivate) {
            return;
        }
        const auto args = compute.arguments<ActivateArgs>(command);
        const uint32_t tiles = share(args.values, command, compute.me()).len;
        for (uint32_t tile = 0; tile < tiles && compute.wait_front(kInput, 1); tile++) {
            tile_regs_acquire();
            copy_init(kInput);
            copy_tile(kInput, 0, 0);
            relu_tile_init();
            relu_tile(0);
            mul_binary_tile_init();
            mul_binary_tile(0, 0, 0);
            tile_regs_commit();
            cb_pop_front(kInput, 1);

            tile_regs_wait();
            if (compute.reserve_back(kOutput, 1)) {
                pack_tile(0, kOutput);
                cb_push_back(kOutput, 1);
            }
            tile_regs_release();
        }
    });
}
