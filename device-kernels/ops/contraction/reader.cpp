// Reads the table, and then each item of U.
#include "handlers.h"

static bool fetch(const km::Reader& reader, uint64_t from, uint32_t bytes, uint32_t cb) {
    if (!reader.reserve(cb, 1)) {
        return false;
    }
    noc_async_read(from, get_write_ptr(cb), bytes);
    noc_async_read_barrier();
    cb_push_back(cb, 1);
    return true;
}

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerContract) {
            return;
        }
        const Contract c(command);
        const km::Partition share = c.share(command, reader.me());
        bool ok = fetch(reader, c.item(c.table, 0), c.table_bytes, kTable);
        for (uint32_t index = 0; ok && index < share.len; index++) {
            ok = fetch(reader, c.item(c.u, share.start + index), c.item_bytes, kInput);
        }
    });
}
