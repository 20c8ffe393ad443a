// Rows to two tiles, each tile transposed, and back to rows.
#include "api/compute/pack_untilize.h"
#include "api/compute/tilize.h"
#include "api/compute/transpose.h"
#include "api/dataflow/circular_buffer.h"
#include "experimental/kernel_args.h"

constexpr uint32_t kTiles = get_arg(args::tiles);

void kernel_main() {
    CircularBuffer rows(dfb::rows), tiles(dfb::tiles), turned(dfb::turned), out(dfb::out);
    compute_kernel_hw_startup(dfb::rows, dfb::tiles);

    tilize_init(dfb::rows, kTiles, dfb::tiles);
    rows.wait_front(kTiles), tiles.reserve_back(kTiles);
    tilize_block(dfb::rows, kTiles, dfb::tiles);
    rows.pop_front(kTiles), tiles.push_back(kTiles);
    tilize_uninit(dfb::rows, dfb::tiles);

    transpose_init(dfb::tiles);
    tiles.wait_front(kTiles), turned.reserve_back(kTiles);
    tile_regs_acquire();
    for (uint32_t tile = 0; tile < kTiles; tile++) {
        transpose_tile(dfb::tiles, tile, tile);
    }
    tile_regs_commit(), tile_regs_wait();
    pack_block(0, dfb::turned, kTiles);
    tile_regs_release();
    tiles.pop_front(kTiles), turned.push_back(kTiles);

    pack_untilize_init<kTiles>(dfb::turned, dfb::out);
    turned.wait_front(kTiles), out.reserve_back(kTiles);
    pack_untilize_block<kTiles>(dfb::turned, 1, dfb::out);
    turned.pop_front(kTiles), out.push_back(kTiles);
    pack_untilize_uninit(dfb::out);
}
