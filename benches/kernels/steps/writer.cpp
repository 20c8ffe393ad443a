#include "handlers.h"
#include "komorebi/device/km_worker.hpp"

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        writer.result(writer.arguments<StepArgs>(command).position);
        return true;
    });
}
