// The reader of a program that has none of its own.
#include "komorebi/device/km_worker.hpp"

void kernel_main() {
    km::Reader().run([](const km_command_t&) {});
}
