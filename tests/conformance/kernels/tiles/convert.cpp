// Takes one tile through the unpacker and the packer.
#include "api/compute/tile_move_copy.h"
#include "send.h"

void kernel_main() {
    compute_kernel_hw_startup(kA, kOutput);
    cb_wait_front(kA, 1);
    copy_init(kA);
    send([] { copy_tile(kA, 0, 0); });
}
