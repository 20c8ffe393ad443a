// Feeds compute this core's share of the tiles, and then the sums that other cores send.
#include "handlers.h"

void kernel_main() {
    constexpr auto layout = TensorAccessorArgs<0>();
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerSumTiles) {
            return;
        }
        const auto source = TensorAccessor(layout, command.a0);
        const km::Group group = km::group_of(command, reader.me());
        const auto [start, tiles] = km::partition(command.a5, group.rank, group.size);

        const uint32_t first = command.a1 + start;
        for (uint32_t page = first; page < first + tiles; page++) {
            if (!reader.reserve(kMine, 1)) {
                return;
            }
            noc_async_read_page(page, source, get_write_ptr(kMine));
            noc_async_read_barrier();
            cb_push_back(kMine, 1);
        }
        km::reduce_arrive(reader, command, kTheirs, group, command.a4);
    });
}
