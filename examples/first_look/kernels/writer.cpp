// Answers each command with the sum of its first two arguments.
#include "komorebi/device/km_worker.hpp"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        writer.result(command.a0 + command.a1);
        return true;
    });
}
