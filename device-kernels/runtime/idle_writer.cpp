// The writer of a program that has none of its own.
#include "komorebi/device/km_worker.hpp"

void kernel_main() {
    km::Writer().run([](const km_command_t&) { return true; });
}
