// Every core stores to the same address, and no two of them touch the same memory.
#include "handlers.h"
#include "komorebi/device/km_worker.hpp"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerSquare) {
            const uint32_t rank = writer.me() - km::first(command);
            *km::l1(command.a0) = rank * rank;
        }
        return true;
    });
}
