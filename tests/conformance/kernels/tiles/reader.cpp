// Fills buffers 0, 1, ... Arguments: their number, then an address and a count of pages for each.
#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    for (uint32_t cb = 0; cb < get_arg_val<uint32_t>(0); cb++) {
        const auto source = TensorAccessor(TensorAccessorArgs<0>(),
                                           get_arg_val<uint32_t>(1 + 2 * cb), get_tile_size(cb));
        for (uint32_t page = 0; page < get_arg_val<uint32_t>(2 + 2 * cb); page++) {
            cb_reserve_back(cb, 1);
            noc_async_read_page(page, source, get_write_ptr(cb));
            noc_async_read_barrier();
            cb_push_back(cb, 1);
        }
    }
}
