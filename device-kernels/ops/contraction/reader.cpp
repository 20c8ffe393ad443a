// Reads the table, and then each item of U and of what the results are added to.
#include "common/fields.hpp"
#include "handlers.h"

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerContract) {
            return;
        }
        const auto c = reader.arguments<ContractArgs>(command);
        const km::Partition share = ops::share_of(c.items, command, reader.me());
        bool ok = ops::fetch_page(reader, c.table, 0, kTable);
        for (uint32_t index = 0; ok && index < share.len; index++) {
            const ops::Item item(c.u, share.start + index, c.item_bytes);
            ok = ops::fetch(reader, c.u, item, kInput);
            for (uint32_t axis = 0; ok && c.accumulates && axis < 3; axis++) {
                ok = !c.wanted[axis] || ops::fetch(reader, c.before[axis], item, kBefore);
            }
        }
    });
}
