// The first core reads 32 rows and gives them to the second. Each passes them to its compute.
#include "api/dataflow/dataflow_buffer.h"
#include "api/semaphore.h"
#include "experimental/kernel_args.h"

constexpr uint32_t kRowBytes = get_named_compile_time_arg_val("row_bytes"), kRows = 32;
constexpr auto kOptions = NocOptions::DEFAULT;

void kernel_main() {
    const Noc noc;
    DataflowBuffer rows(dfb::rows);
    Semaphore ready(sem::ready);
    rows.reserve_back(rows.get_total_num_entries());
    if (get_arg(args::rank) == 0) {
        const auto [unused, source] = make_tensor_accessors(tensor::inputs);
        noc.set_async_read_state<kOptions, kRowBytes>(source, kRowBytes, {.page_id = 0});
        noc.async_read_with_state<kOptions, kRowBytes>(source, rows, 0, {.page_id = 0}, {});
        for (uint32_t row = 1; row < kRows - 1; row++) {
            noc.async_read(source, rows, kRowBytes, {.page_id = row},
                           {.offset_bytes = row * kRowBytes});
        }
        noc.async_write_zeros(rows, kRowBytes, {.offset_bytes = (kRows - 1) * kRowBytes});
        noc.write_zeros_l1_barrier();
        const Scratchpad<volatile uint32_t> spare(scratch::spare);
        spare[spare.size() - 1] = get_common_arg_val<uint32_t>(0);
        const CoreLocalMem<volatile uint32_t> same(get_write_ptr(dfb::spare));
        CoreLocalMem<volatile uint16_t>(rows.get_write_ptr())[3] = same[1023];

        const uint32_t x = my_x[noc_index] + 1, y = my_y[noc_index];
        noc.async_write(rows, UnicastEndpoint(), kRows * kRowBytes, {},
                        {.noc_x = x, .noc_y = y, .addr = rows.get_write_ptr()});
        noc.async_write_barrier();
        ready.up(noc, x, y, get_vararg(0));
        noc.async_atomic_barrier();
    } else {
        ready.wait(get_vararg(0));
    }
    rows.push_back(rows.get_total_num_entries());
}
