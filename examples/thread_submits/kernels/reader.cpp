// The reader has nothing to do here, but it must still take each command.
#include "komorebi/device/km_worker.hpp"

void kernel_main() {
    km::Reader reader;
    reader.run([](const km_command_t&) {});
}
