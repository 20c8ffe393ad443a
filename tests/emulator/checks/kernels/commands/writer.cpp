#include "handlers.h"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerWrite) {
            noc_async_write(get_write_ptr(1), place(command), command.a2);
        }
        return km::handler(command) != kHandlerStarve || writer.wait_front(2, 2);
    });
}
