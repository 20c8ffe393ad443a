// Reads this rank's tile, and then hands compute whatever other ranks send.
#include "handlers.h"

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerReduce && reader.reserve(kMine, 1)) {
            const km::Group group = km::group_of(command, reader.me());
            const auto tiles = TensorAccessor(TensorAccessorArgs<0>(), command.a0);
            noc_async_read_page(group.rank, tiles, get_write_ptr(kMine));
            noc_async_read_barrier();
            cb_push_back(kMine, 1);
            km::reduce_arrive(reader, command, kTheirs, group, command.a2);
        }
    });
}
