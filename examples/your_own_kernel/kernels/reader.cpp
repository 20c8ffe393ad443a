// Feeds compute this core's share of the tiles, and then the sums that other cores send.
#include "handlers.h"

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerSum) {
            return;
        }
        const auto args = reader.arguments<SumArgs>(command);
        const km::Group group = km::group_of(command, reader.me());
        const km::Partition share = km::partition(args.tiles, group.rank, group.size);
        for (uint32_t index = 0; index < share.len; index++) {
            if (!reader.reserve(kMine, 1)) {
                return;
            }
            noc_async_read_page(share.start + index, args.source, get_write_ptr(kMine));
            noc_async_read_barrier();
            cb_push_back(kMine, 1);
        }
        km::reduce_arrive(reader, command, kTheirs, group, km::kReduceTree);
    });
}
