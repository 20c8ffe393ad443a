// Takes no tile until the reader has sent all of its own.
#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    const auto output = TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(0));
    noc_semaphore_wait(reinterpret_cast<volatile uint32_t*>(get_semaphore(0)), 1);
    for (uint32_t round = 0; round < get_arg_val<uint32_t>(1); round++) {
        cb_wait_front(16, 1);
        noc_async_write_page(round, output, get_read_ptr(16));
        noc_async_write_barrier();
        cb_pop_front(16, 1);
    }
}
