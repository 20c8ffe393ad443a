#include "handlers.h"

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        const uint32_t handler = km::handler(command);
        const uint32_t pages = handler == kHandlerCopy ? command.a2 : handler == kHandlerHold;
        const km::Partition share =
            km::partition(pages, reader.me() - km::first(command), km::count(command));
        for (uint32_t page = 0; page < share.len && reader.reserve(0, 1); page++) {
            noc_async_read_page(share.start + page,
                                TensorAccessor(TensorAccessorArgs<0>(), command.a0),
                                get_write_ptr(0));
            noc_async_read_barrier();
            cb_push_back(0, 1);
        }
    });
}
