// Plain tt-metal. Core 0 multicasts a tile to a rectangle once its receivers are ready; then each
// core reads a word from its neighbour's L1, and makes it the tile's second.
#include <string.h>

#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    const uint32_t source = get_arg_val<uint32_t>(0), words = get_arg_val<uint32_t>(1);
    const uint32_t receivers = get_arg_val<uint32_t>(2);
    const uint32_t x0 = get_arg_val<uint32_t>(3), y0 = get_arg_val<uint32_t>(4);
    const uint32_t x1 = get_arg_val<uint32_t>(5), y1 = get_arg_val<uint32_t>(6);
    const uint32_t next_x = get_arg_val<uint32_t>(7), next_y = get_arg_val<uint32_t>(8);
    const uint32_t ready = get_semaphore(0), valid = get_semaphore(1), one = get_semaphore(2);

    cb_reserve_back(0, 1);
    const uint32_t tile = get_write_ptr(0);
    if (my_x[0] == x0 && my_y[0] == y0) {
        noc_async_read_page(0, TensorAccessor(TensorAccessorArgs<0>(), source), tile);
        noc_async_read_barrier();
        noc_semaphore_wait(reinterpret_cast<volatile tt_l1_ptr uint32_t*>(ready), receivers);
        noc_async_write_multicast(tile, get_noc_multicast_addr(x0, y0, x1, y1, tile), 4096,
                                  receivers);
        noc_semaphore_set_multicast(one, get_noc_multicast_addr(x0, y0, x1, y1, valid), receivers);
        noc_async_write_barrier();
    } else {
        noc_semaphore_inc(get_noc_addr(x0, y0, ready), 1);
        noc_async_atomic_barrier();
        while (*reinterpret_cast<volatile tt_l1_ptr uint32_t*>(valid) != 1) {
            invalidate_l1_cache();
        }
    }

    noc_async_read(get_noc_addr(next_x, next_y, words), words + 16, 4);
    noc_async_read_barrier();
    uint32_t theirs;
    memcpy(&theirs, reinterpret_cast<void*>(words + 16), 4);
    *reinterpret_cast<uint32_t*>(tile + 4) = theirs;
    cb_push_back(0, 1);
}
