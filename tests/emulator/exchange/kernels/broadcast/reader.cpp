#include "handlers.h"

void kernel_main() {
    km::Reader reader;
    // It has one argument of its own.
    reader.run([&](const km_command_t& command) { take_part(reader, command, 1); });
}
