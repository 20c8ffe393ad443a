// Takes the SiLU of a block in the registers, and multiplies it there by the other factor's.
#include "api/compute/compute_kernel_api.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary.h"
#include "api/compute/tile_move_copy.h"
#include "handlers.h"

template <class Step>
static void for_tiles(Step step) {
    for (uint32_t tile = 0; tile < kBlock; tile++) {
        step(tile);
    }
}

static bool gate(const km::Compute& compute, uint32_t block) {
    const auto half = [&](km::BufferPair pair) {
        return km::block_half(pair, km::kPatternAAAB, block);
    };
    const uint32_t gates = half(kGates), values = half(kValues), products = half(kProducts);
    if (!compute.wait_front(gates, kBlock) || !compute.wait_front(values, kBlock) ||
        !compute.reserve_back(products, kBlock)) {
        return false;
    }
    constexpr auto kReuse = EltwiseBinaryReuseDestType::DEST_TO_SRCA;
    tile_regs_acquire();
    copy_init(gates);
    for_tiles([&](uint32_t tile) { copy_tile(gates, tile, tile); });
    silu_tile_init();
    for_tiles([&](uint32_t tile) { silu_tile(tile); });
    mul_reuse_dest_init<kReuse>(values);
    for_tiles([&](uint32_t tile) { mul_reuse_dest_tiles<kReuse>(values, tile, tile); });
    tile_regs_commit();
    tile_regs_wait();
    for_tiles([&](uint32_t tile) { pack_tile(tile, products); });
    tile_regs_release();
    cb_push_back(products, kBlock);
    cb_pop_front(gates, kBlock);
    cb_pop_front(values, kBlock);
    return true;
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(kGates.half(km::kMoverA), kProducts.half(km::kMoverA));
    compute.run([&](const km_command_t& command) {
        for (uint32_t block = 0; block < command.a3 / kBlock && gate(compute, block); block++) {
        }
    });
}
