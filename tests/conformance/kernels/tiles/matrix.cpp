// Each operation of the matrix unit, on two tiles of A and two of B.
#include "api/compute/eltwise_binary.h"
#include "api/compute/matmul.h"
#include "api/compute/tile_move_copy.h"
#include "send.h"

void kernel_main() {
    compute_kernel_hw_startup(kA, kB, kOutput);
    cb_wait_front(kA, 2);
    cb_wait_front(kB, 2);
    add_init(kA, kB);
    send([] { add_tiles(kA, kB, 1, 0, 0); });
    sub_init(kA, kB);
    send([] { sub_tiles(kA, kB, 0, 1, 2); }, 2);
    mul_init(kA, kB);
    send([] { mul_tiles(kA, kB, 1, 1, 0); });
    copy_init(kA);
    send([] { copy_tile(kA, 1, 3); }, 3);

    matmul_init(kA, kB);
    send([] {
        matmul_tiles(kA, kB, 0, 1, 0);
        matmul_tiles(kA, kB, 1, 0, 0);
    });
    matmul_init(kA, kB, true);
    send([] { matmul_tiles(kA, kB, 0, 1, 0); });
    matmul_block_init(kA, kB, false, 2, 2, 1);
    send([] { matmul_block(kA, kB, 0, 0, 0, false, 2, 2, 1); }, 0, 4);
}
