// Fills buffers from tensors. Each has three arguments: its index, the address, and the pages.
#include "api/dataflow/dataflow_buffer.h"

void kernel_main() {
    const Noc noc;
    for (uint32_t word = 1; word < get_arg_val<uint32_t>(0); word += 3) {
        DataflowBuffer buffer(get_arg_val<uint32_t>(word));
        const uint32_t bytes = buffer.get_entry_size();
        const TensorAccessor tensor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(word + 1),
                                    bytes);
        for (uint32_t page = 0; page < get_arg_val<uint32_t>(word + 2); page++) {
            buffer.reserve_back(1);
            noc.async_read(tensor, buffer, bytes, {.page_id = page}, {});
            noc.async_read_barrier();
            buffer.push_back(1);
        }
    }
}
