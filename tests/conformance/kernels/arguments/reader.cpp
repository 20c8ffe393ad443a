#include "handlers.h"
#include "komorebi/device/km_ask.hpp"
#ifndef KM_CUDA
#include "api/dataflow/circular_buffer.h"
#endif

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        const auto args = reader.arguments<EchoArgs>(command);
        args.tell(0);
        if (!reader.reserve(kPages, 6)) {
            return;
        }
        const km::In& source = args.sources[1];
        const uint32_t to = get_write_ptr(kPages);
        noc_async_read_page(0, source, to);
        noc_async_read_tile(1, source, to + kPageBytes);
        noc_async_read(get_noc_addr(2, source), to + 2 * kPageBytes, source.page_size);
        km::read_pages(reader, command, source, 3, 2, to + 3 * kPageBytes);
#ifdef KM_CUDA
        noc_async_read_page(5, source, to + 5 * kPageBytes);
#else
        Noc().async_read(source, CircularBuffer(kPages), kPageBytes, {.page_id = 5},
                         {.offset_bytes = 5 * kPageBytes});
#endif
        noc_async_read_barrier();
        cb_push_back(kPages, 6);
    });
}
