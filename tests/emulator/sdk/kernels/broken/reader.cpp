#include "handlers.h"

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        switch (bug(command, reader.me())) {
            case kHandlerNoPop:
                while (reader.reserve(0, 1)) {  // bug: no_pop
                    cb_push_back(0, 1);
                }
                break;
            case kHandlerNoSender:
                km::arrive(reader, command, {0, 2}, 3, 2);  // bug: no_sender
                break;
            case kHandlerWrap:
                reader.reserve(0, 3);  // bug: wrap
                break;
            case kHandlerFewSlots: {
                const km::Group group = km::group_of(command, reader.me());
                km::reduce_arrive(reader, command, {0, 2}, group, 0);  // bug: few_slots
                break;
            }
            case kHandlerStall:
                reader.wait_stop(command);  // bug: stall
                break;
        }
    });
}
