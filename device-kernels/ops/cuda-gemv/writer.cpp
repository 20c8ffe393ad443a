// Sends this core's sums to its leader.
// Not for a Tensix: it runs only on a GPU.
#include "share.hpp"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul) {
            return true;
        }
        const Share share = share_of(writer.arguments<MatmulArgs>(command), command, writer.me());
        return !share.exchanges || km::reduce_emit(writer, command, share.arrivals, share.ranks,
                                                   km::kReduceOwner, kSums, 1);
    });
}
