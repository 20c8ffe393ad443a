// The product of A's first tile and B's first.
#include "api/compute/matmul.h"
#include "send.h"

void kernel_main() {
    compute_kernel_hw_startup<SrcOrder::Reverse>(kA, kB, kOutput);
    cb_wait_front(kA, 1);
    cb_wait_front(kB, 1);
    matmul_init(kA, kB);
    send([] { matmul_tiles(kA, kB, 0, 0, 0); });
}
