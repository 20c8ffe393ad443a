// Writes this core's 32 rows of the result.
#include "api/dataflow/circular_buffer.h"
#include "experimental/kernel_args.h"

void kernel_main() {
    const Noc noc;
    CircularBuffer out(dfb::out);
    const auto result = TensorAccessor(tensor::result);
    const uint32_t bytes = result.get_aligned_page_size(), first = 32 * get_arg(args::rank);
    out.wait_front(2);
    for (uint32_t row = 0; row < 32; row++) {
        noc.async_write(out, result, bytes, {.offset_bytes = row * bytes},
                        {.page_id = first + row});
    }
    noc.async_write_barrier();
    out.pop_front(2);
}
