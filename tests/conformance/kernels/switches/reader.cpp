#include "handlers.h"

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerTotal) {
            return;
        }
        const auto tiles = TensorAccessor(TensorAccessorArgs<0>(), command.a0);
        km::Broadcast row(reader, command, 0);
        for (uint32_t block = 0; block < command.a1 && row.ok(); block++) {
            if (!row.sender()) {
                row.arrive(block);
            } else if (const uint32_t slot = row.reserve(block)) {
                noc_async_read_page(block, tiles, slot);
                row.cast(block);
            }
        }
        row.finish();
        km::reduce_arrive(reader, command, kTheirs, km::group_of(command, reader.me()), kForm);
    });
}
