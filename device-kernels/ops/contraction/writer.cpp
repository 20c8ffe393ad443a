// Writes each item of each output.
#include "handlers.h"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerContract) {
            return true;
        }
        const Contract c(command);
        const km::Partition share = c.share(command, writer.me());
        for (uint32_t index = 0; index < share.len; index++) {
            for (const uint32_t v : c.v) {
                if (v == 0) {
                    continue;
                }
                if (!writer.wait_front(kOutput, 1)) {
                    return false;
                }
                noc_async_write(get_read_ptr(kOutput), c.item(v, share.start + index),
                                c.item_bytes);
                noc_async_writes_flushed();
                cb_pop_front(kOutput, 1);
            }
        }
        return true;
    });
}
