// Writes each item of each output.
#include "common/fields.hpp"
#include "handlers.h"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerContract) {
            return true;
        }
        const auto c = writer.arguments<ContractArgs>(command);
        const km::Partition share = ops::share_of(c.items, command, writer.me());
        for (uint32_t index = 0; index < share.len; index++) {
            const ops::Item item(c.u, share.start + index, c.item_bytes);
            for (uint32_t axis = 0; axis < 3; axis++) {
                if (c.wanted[axis] && !ops::drain(writer, kOutput, c.v[axis], item)) {
                    return false;
                }
            }
        }
        return true;
    });
}
