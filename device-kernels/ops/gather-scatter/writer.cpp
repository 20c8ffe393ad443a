// Writes each item's outbox, or each item of Y.
#include "common/fields.hpp"
#include "handlers.h"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerPack) {
            const auto p = writer.arguments<PackArgs>(command);
            const km::Partition share = ops::share_of(p.items, command, writer.me());
            return ops::drain_share(writer, kOutbox, p.outboxes, share, p.outboxes.page_size);
        }
        if (km::handler(command) == kHandlerSum) {
            const auto s = writer.arguments<SumArgs>(command);
            const km::Partition share = ops::share_of(s.items, command, writer.me());
            return ops::drain_share(writer, kOutput, s.y, share, s.item_bytes);
        }
        return true;
    });
}
