// A's tiles and the output's are short, and B's are whole: a product, a copy and a sum.
#include "api/compute/eltwise_binary.h"
#include "api/compute/matmul.h"
#include "api/compute/tile_move_copy.h"
#include "send.h"

void kernel_main() {
    compute_kernel_hw_startup<SrcOrder::Reverse>(kA, kB, kOutput);
    cb_wait_front(kA, 2);
    cb_wait_front(kB, 1);
    matmul_init(kA, kB);
    send([] { matmul_tiles(kA, kB, 1, 0, 0); });
    reconfig_full_operand(kA, kA);
    copy_init(kA);
    send([] { copy_tile(kA, 1, 1); }, 1);
    add_init(kA, kA);
    send([] { add_tiles(kA, kA, 0, 1, 0); });
}
