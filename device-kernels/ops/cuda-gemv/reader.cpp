// Receives the sums of the other ranks.
// Not for a Tensix: it runs only on a GPU.
#include "share.hpp"

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul) {
            return;
        }
        const Share share = share_of(reader.arguments<MatmulArgs>(command), command, reader.me());
        if (share.exchanges) {
            km::reduce_arrive(reader, command, share.arrivals, share.ranks, km::kReduceOwner);
        }
    });
}
