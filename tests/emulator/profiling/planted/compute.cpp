#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/matmul.h"
#include "api/compute/reg_api.h"
#include "api/debug/kernel_profiler.hpp"
#include "handlers.h"

static void work(const WorkArgs& args, uint32_t tile) {
    DeviceZoneScopedN("tile");
    tile_regs_acquire();
    matmul_init(kIn, kIn);
    for (uint32_t left = args.products; left > 0; left--) {
        matmul_tiles(kIn, kIn, tile, tile, 0);
    }
    add_binary_tile_init();
    for (uint32_t left = args.functions; left > 0; left--) {
        DeviceZoneScopedN("function");
        add_binary_tile(0, 0, 1);
    }
    tile_regs_commit();
    tile_regs_wait();
    tile_regs_release();
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(kIn, kIn);
    compute.run([&](const km_command_t& command) {
        const auto args = compute.arguments<WorkArgs>(command);
        for (uint32_t first = 0; first < tiles_of(args, compute.me()); first += args.block) {
            cb_wait_front(kIn, args.block);
            for (uint32_t tile = 0; tile < args.block && args.products > 0; tile++) {
                work(args, tile);
            }
            cb_pop_front(kIn, args.block);
        }
    });
}
