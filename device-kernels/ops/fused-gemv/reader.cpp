// Reads weights and nothing else, so that DRAM is busy from the start of a command.
#include "fetch.hpp"

void kernel_main() {
    km::Reader reader;
    ops::make_ones();
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerFusedGemv) {
            return;
        }
        const auto p = reader.arguments<FusedGemvArgs>(command);
        Walk walk(p, command, reader.me());
        walk.for_blocks([&](const Block& block) {
            bool ok = true;
            for (uint32_t product = 0; ok && product < walk.products(); product++) {
                ok = walk.for_steps(block, [&](const Step& step) {
                    return step.cb != kWeights || fetch_step(reader, p, product, block, step);
                });
            }
            return ok;
        });
    });
}
