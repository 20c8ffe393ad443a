// Multiplies the first two arguments, and adds the third. Or works out a cost, from typed ones.
#include "handlers.h"
#include "komorebi/device/km_worker.hpp"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerCost) {
            const auto args = writer.arguments<CostArgs>(command);
            writer.result(args.price * args.count / (args.half_off ? 2 : 1));
            return true;
        }
        writer.result(command.a0 * command.a1 + command.a2);
        return true;
    });
}
