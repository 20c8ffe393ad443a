#include "handlers.h"

void kernel_main() {
    km::Compute compute;
    compute.run([&](const km_command_t& command) { compute.arguments<EchoArgs>(command).tell(1); });
}
