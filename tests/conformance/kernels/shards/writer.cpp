// Copies this core's shard of the sum to a tensor that is sharded in another way.
#ifndef KM_CUDA
#include "experimental/kernel_args.h"
#endif

void kernel_main() {
#ifdef KM_CUDA
    const auto copy = TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(0));
#else
    const auto copy = TensorAccessor(tensor::copy);
#endif
    cb_wait_front(16, 2);
    for (uint32_t tile = 0; tile < 2; tile++) {
        noc_async_write_page(2 * get_arg_val<uint32_t>(0) + tile, copy,
                             get_read_ptr(16) + 2048 * tile);
    }
    noc_async_write_barrier();
}
