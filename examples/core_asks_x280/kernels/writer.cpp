// The writer has nothing to do here, but it must still report each command.
#include "komorebi/device/km_worker.hpp"

void kernel_main() {
    km::Writer writer;
    writer.run([](const km_command_t&) { return true; });
}
