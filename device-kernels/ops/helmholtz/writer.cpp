// Writes each item of W.
#include "common/fields.hpp"
#include "handlers.h"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerHelmholtz) {
            return true;
        }
        const auto h = writer.arguments<HelmholtzArgs>(command);
        const km::Partition share = ops::share_of(h.items, command, writer.me());
        return ops::drain_share(writer, kOutput, h.w, share, h.item_bytes);
    });
}
