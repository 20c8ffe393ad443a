// Small steps. The kernel does not know whether the host or a graph sent the command.
#include "handlers.h"
#include "komorebi/device/km_worker.hpp"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        switch (km::handler(command)) {
            case kHandlerAddThree:
                writer.result(command.a0 + 3);
                break;
            case kHandlerDouble:
                writer.result(command.a0 * 2);
                break;
            case kHandlerLine: {
                const auto args = writer.arguments<LineArgs>(command);
                writer.result(args.value * args.times + args.plus);
                break;
            }
        }
        return true;
    });
}
