#include "handlers.h"

void kernel_main() {
    km::Compute().run([](const km_command_t&) {});
}
