// Passes this core's sum on: towards the leader, or from the leader to DRAM.
#include "handlers.h"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerSum) {
            return true;
        }
        const km::Group group = km::group_of(command, writer.me());
        if (group.rank > 0) {
            return km::reduce_emit(writer, command, kTheirs, group, km::kReduceTree, kSum, 1);
        }
        if (!km::reduce_result(writer, kSum, 1)) {
            return false;
        }
        const auto args = writer.arguments<SumArgs>(command);
        noc_async_write_page(0, args.total, get_read_ptr(kSum));
        noc_async_write_barrier();
        cb_pop_front(kSum, 1);
        return true;
    });
}
