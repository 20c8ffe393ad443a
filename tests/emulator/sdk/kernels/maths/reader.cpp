// Tile 0 of the input goes to buffer 0, and tile 1 to buffer 1, `rounds` times.
#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    const auto input = TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(0));
    for (uint32_t rounds = get_arg_val<uint32_t>(1); rounds > 0; rounds--) {
        for (uint32_t cb = 0; cb < 2; cb++) {
            cb_reserve_back(cb, 1);
            noc_async_read_page(cb, input, get_write_ptr(cb));
            noc_async_read_barrier();
            cb_push_back(cb, 1);
        }
    }
    noc_semaphore_set(reinterpret_cast<volatile uint32_t*>(get_semaphore(0)), 1);
}
