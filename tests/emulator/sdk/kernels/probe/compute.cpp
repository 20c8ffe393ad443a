#include "komorebi/device/km_worker.hpp"

void kernel_main() {
    km::Compute().run([](const km_command_t&) {});
}
