// Passes this core's sum on: towards the leader, or from the leader to DRAM.
#include "handlers.h"

void kernel_main() {
    constexpr auto layout = TensorAccessorArgs<0>();
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerSumTiles) {
            return true;
        }
        const km::Group group = km::group_of(command, writer.me());
        if (group.rank > 0) {
            return km::reduce_emit(writer, command, kTheirs, group, command.a4, kSum, 1);
        }
        const bool has_total = km::reduce_result(writer, kSum, 1);
        if (has_total) {
            noc_async_write_page(command.a3, TensorAccessor(layout, command.a2),
                                 get_read_ptr(kSum));
            noc_async_write_barrier();
            cb_pop_front(kSum, 1);
        }
        return has_total;
    });
}
