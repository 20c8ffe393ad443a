// Asks for a square, and tells back one more than the answer.
#include "komorebi/device/km_x280.hpp"

void kernel_main() {
    km::Reader reader;
    km::X280Port port(reader);
    reader.run([&](const km_command_t& command) {
        km::X280Msg answer;
        if (port.call(command.a0, 0, 0, answer)) {
            port.tell(answer.w[0] + 1, 0, 0);
        }
    });
}
