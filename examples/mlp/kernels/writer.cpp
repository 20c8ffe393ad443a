// Writes the tiles back where they came from.
#include "handlers.h"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerActivate) {
            return true;
        }
        const auto args = writer.arguments<ActivateArgs>(command);
        const auto [first, tiles] = share(args.values, command, writer.me());
        for (uint32_t tile = first; tile < first + tiles; tile++) {
            if (!writer.wait_front(kOutput, 1)) {
                return false;
            }
            noc_async_write_page(tile, args.values, get_read_ptr(kOutput));
            noc_async_writes_flushed();
            cb_pop_front(kOutput, 1);
        }
        return true;
    });
}
