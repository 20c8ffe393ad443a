// Reads this core's tiles.
#include "handlers.h"

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerActivate) {
            return;
        }
        const auto args = reader.arguments<ActivateArgs>(command);
        const auto [first, tiles] = share(args.values, command, reader.me());
        for (uint32_t tile = first; tile < first + tiles && reader.reserve(kInput, 1); tile++) {
            noc_async_read_page(tile, args.values, get_write_ptr(kInput));
            noc_async_read_barrier();
            cb_push_back(kInput, 1);
        }
    });
}
