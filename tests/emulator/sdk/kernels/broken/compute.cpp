#include "handlers.h"

void kernel_main() {
    km::Compute compute;
    compute.run([&](const km_command_t& command) {
        while (bug(command, compute.me()) == kHandlerNoRelease) {
            tile_regs_acquire();  // bug: no_release
            tile_regs_commit();
        }
    });
}
