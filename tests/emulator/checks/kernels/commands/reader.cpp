#include "handlers.h"

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerRead) {
            noc_async_read(place(command), get_write_ptr(0), command.a2);
            noc_async_read_barrier();
        } else if (km::handler(command) == kHandlerWriteFromReader) {
            noc_async_write(get_write_ptr(0), place(command), command.a2);
        } else if (km::handler(command) == kHandlerStarve && reader.reserve(2, 1)) {
            cb_push_back(2, 1);
        } else if (km::handler(command) == kHandlerSpin) {
            for (volatile uint32_t left = 5; left != 0;) left = left - 2;
        } else if (km::handler(command) == kHandlerReserveTooMany) {
            reader.reserve(2, 3);
        }
    });
}
