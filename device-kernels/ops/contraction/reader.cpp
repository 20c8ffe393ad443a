// Reads the table, and then each item of U.
#include "items.hpp"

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
        const auto c = reader.arguments<ContractArgs>(command);
        const km::Partition share = share_of(c, command, reader.me());
        bool ok = fetch(reader, c.table.get_noc_addr(0), c.table.page_size, kTable);
        for (uint32_t index = 0; ok && index < share.len; index++) {
            const Place place = place_of(c, share.start + index);
            ok = fetch(reader, c.u.get_noc_addr(place.page, place.offset), c.item_bytes, kInput);
        }
    });
}
