#include "handlers.h"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (!take_part(writer, command, 0) || !writer.wait_front(kSums, 2)) {
            return false;
        }
        const auto sums = TensorAccessor(TensorAccessorArgs<2>(), command.a1);
        noc_async_write_page(2 * writer.me(), sums, get_read_ptr(kSums));
        noc_async_write_page(2 * writer.me() + 1, sums, get_read_ptr(kSums) + 4096);
        noc_async_write_barrier();
        cb_pop_front(kSums, 2);
        return true;
    });
}
