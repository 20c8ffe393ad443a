// Writes each item of each output.
#include "items.hpp"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerContract) {
            return true;
        }
        const auto c = writer.arguments<ContractArgs>(command);
        const km::Partition share = share_of(c, command, writer.me());
        for (uint32_t index = 0; index < share.len; index++) {
            const Place place = place_of(c, share.start + index);
            for (uint32_t axis = 0; axis < 3; axis++) {
                if (!c.wanted[axis]) {
                    continue;
                }
                if (!writer.wait_front(kOutput, 1)) {
                    return false;
                }
                noc_async_write(get_read_ptr(kOutput),
                                c.v[axis].get_noc_addr(place.page, place.offset), c.item_bytes);
                noc_async_writes_flushed();
                cb_pop_front(kOutput, 1);
            }
        }
        return true;
    });
}
