// One kernel with three jobs. The command's handler says which is wanted.
#include "handlers.h"
#include "komorebi/device/km_worker.hpp"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        switch (km::handler(command)) {
            case kHandlerAdd:
                writer.result(command.a0 + command.a1);
                break;
            case kHandlerMultiply:
                writer.result(command.a0 * command.a1);
                break;
            case kHandlerClamp: {
                const auto args = writer.arguments<ClampArgs>(command);
                writer.result(args.value < args.limit ? args.value : args.limit);
                break;
            }
        }
        return true;
    });
}
