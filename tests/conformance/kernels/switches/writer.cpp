#include "handlers.h"

#ifndef KM_CUDA
static uint32_t counted = 100;
#endif

void kernel_main() {
#ifdef KM_CUDA
    uint32_t counted = 100;  // a GPU refuses a global that changes
#endif
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerCount) {
            volatile tt_l1_ptr uint32_t* semaphore = km::l1(get_semaphore(0));
            *semaphore = *semaphore + 1;
            km::l1(command.a0)[0] = ++counted;
            km::l1(command.a0)[1] = *semaphore;
            return true;
        }
        const km::Group group = km::group_of(command, writer.me());
        if (group.rank > 0) {
            return km::reduce_emit(writer, command, kTheirs, group, kForm, kSum, 1);
        }
        if (!km::reduce_result(writer, kSum, 1)) {
            return false;
        }
        const auto totals = TensorAccessor(TensorAccessorArgs<0>(), command.a2);
        noc_async_write_page(command.a3, totals, get_read_ptr(kSum));
        noc_async_write_barrier();
        cb_pop_front(kSum, 1);
        return true;
    });
}
