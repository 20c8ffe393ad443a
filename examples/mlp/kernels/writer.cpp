// Writes the tiles back where they came from.
#include "handlers.h"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerActivate) {
            return true;
        } else if (!writer.wait_front(kOutput, command.a1)) {
            return false;
        }
        const auto tensor = TensorAccessor(TensorAccessorArgs<0>(), command.a0);
        for (uint32_t page = 0; page < command.a1; page++) {
            const uint32_t from = get_read_ptr(kOutput) + page * get_tile_size(kOutput);
            noc_async_write_page(page, tensor, from);
        }
        noc_async_write_barrier();
        cb_pop_front(kOutput, command.a1);
        return true;
    });
}
