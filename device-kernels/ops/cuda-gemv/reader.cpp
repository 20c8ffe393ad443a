// Receives the sums of the other ranks.
// Not for a Tensix: it runs only on a GPU.
#include "handlers.h"

void kernel_main() {
    km::Reader reader;
    const ProgramArgs p(reader);
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul) {
            return;
        } else if (!p.has_all_cores(command)) {
            const km::Wait wait{km::kWhereEmit, p.cores - 1, km::count(command)};
            reader.give_up(km::kGaveBadItem, wait, km::kCauseNoCore);
        } else if (p.exchanges(command, reader.me())) {
            km::reduce_arrive(reader, command, p.arrivals(), p.ranks(command, reader.me()),
                              km::kReduceOwner);
        }
    });
}
