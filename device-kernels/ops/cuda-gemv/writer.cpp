// Sends this core's sums to its leader.
// Not for a Tensix: it runs only on a GPU.
#include "handlers.h"

void kernel_main() {
    km::Writer writer;
    const ProgramArgs p(writer);
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul) {
            return true;
        } else if (!p.has_all_cores(command)) {
            return false;
        }
        const km::Group ranks = p.ranks(command, writer.me());
        return ranks.rank == 0 || !p.exchanges(command, writer.me()) ||
               km::reduce_emit(writer, command, p.arrivals(), ranks, km::kReduceOwner, kSums, 1);
    });
}
