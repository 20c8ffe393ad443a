#include "handlers.h"
#include "komorebi/device/km_worker.hpp"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerMultiply) {
            writer.result(command.a0 * command.a1);
        }
        return true;
    });
}
