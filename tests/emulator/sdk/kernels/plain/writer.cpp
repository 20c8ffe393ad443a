#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    const auto out = TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(0));
    cb_wait_front(0, 1);
    noc_async_write_page(get_arg_val<uint32_t>(1), out, get_read_ptr(0));
    noc_async_write_barrier();
    cb_pop_front(0, 1);
}
