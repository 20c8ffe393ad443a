// Reads the whole tensor, which is a few short tiles.
#include "handlers.h"

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerActivate || !reader.reserve(kInput, command.a1)) {
            return;
        }
        const auto tensor = TensorAccessor(TensorAccessorArgs<0>(), command.a0);
        for (uint32_t page = 0; page < command.a1; page++) {
            noc_async_read_page(page, tensor, get_write_ptr(kInput) + page * get_tile_size(kInput));
        }
        noc_async_read_barrier();
        cb_push_back(kInput, command.a1);
    });
}
