// Writes this core's share of the rows of tiles.
#include "handlers.h"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerRmsnorm) {
            return true;
        }
        const auto result = TensorAccessor(TensorAccessorArgs<0>(), command.a1);
        const km::Group group = km::group_of(command, writer.me());
        const auto [start, rows] = km::partition(command.a3, group.rank, group.size);
        for (uint32_t page = start * kWidth; page < (start + rows) * kWidth; page++) {
            if (!writer.wait_front(kOutput, 1)) {
                return false;
            }
            noc_async_write_page(page, result, get_read_ptr(kOutput));
            noc_async_write_barrier();
            cb_pop_front(kOutput, 1);
        }
        return true;
    });
}
