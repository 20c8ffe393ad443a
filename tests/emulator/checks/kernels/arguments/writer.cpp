#include "handlers.h"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerEmit) {
            return km::emit(writer, command, {1, 1}, 0, 1, command.a0, 0, 0);
        }
        const auto args = writer.arguments<WriteArgs>(command);
        if (km::handler(command) != kHandlerWrite) {
            return true;
        } else if (args.to_source) {
            noc_async_write_page(args.page, args.source, get_write_ptr(0));
        } else {
            noc_async_write_page(args.page, args.result, get_write_ptr(0));
        }
        noc_async_write_barrier();
        return true;
    });
}
