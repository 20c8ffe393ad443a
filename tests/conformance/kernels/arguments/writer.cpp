#include "handlers.h"
#include "komorebi/device/km_ask.hpp"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        const auto args = writer.arguments<EchoArgs>(command);
        args.tell(2);
        if (!writer.wait_front(kPages, 6)) {
            return false;
        }
        const uint32_t from = get_read_ptr(kPages);
        noc_async_write_page(0, args.result, from);
        noc_async_write_tile(1, args.result, from + kPageBytes);
        noc_async_write(from + 2 * kPageBytes, get_noc_addr(2, args.result), kPageBytes);
        km::write_pages(writer, command, args.result, 3, 3, from + 3 * kPageBytes);
        noc_async_write_barrier();
        cb_pop_front(kPages, 6);
        return true;
    });
}
