// Reads weights and nothing else, so that DRAM is busy from the start of a command.
#include "walk.hpp"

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
            return walk.for_steps(block, [&](const Step& step) {
                return step.cb != kWeights || fetch_step(reader, p, block, step);
            });
        });
    });
}
