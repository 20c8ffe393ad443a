// Sends this core's best to the leader, which picks the first of the largest.
#include "handlers.h"
#include "komorebi/device/km_reduce.hpp"

static bool pick(km::Writer& writer, const km::Arrival& arrivals, uint32_t others) {
    if (!km::reduce_result(writer, kBest, 1) ||
        (others > 0 && !writer.wait_front(kArrivals, arrivals.pages, km::kBehindPort))) {
        return false;
    }
    km::target::fence();
    const volatile tt_l1_ptr uint32_t* best = km::l1(get_read_ptr(kBest));
    for (uint32_t slot = 0; slot < others; slot++) {
        const volatile tt_l1_ptr uint32_t* other =
            km::l1(get_read_ptr(kArrivals) + slot * km::target::buffer_page_bytes(kArrivals));
        best = other[0] > best[0] ? other : best;
    }
    writer.result(best[1]);
    cb_pop_front(kBest, 1);
    if (others > 0) {
        cb_pop_front(kArrivals, arrivals.pages);
    }
    return true;
}

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerArgMax) {
            return true;
        }
        const km::Arrival arrivals{kArrivals, writer.arguments<ArgMaxArgs>(command).slots};
        const km::Group group = km::group_of(command, writer.me());
        return group.rank == 0
                   ? pick(writer, arrivals, group.size - 1)
                   : km::reduce_emit(writer, command, arrivals, group, km::kReduceOwner, kBest, 1);
    });
}
