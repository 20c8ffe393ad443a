#include "order.h"

static void drain(uint32_t cb, uint32_t tiles) {
    for (uint32_t tile = 0; tile < tiles; tile++) {
        cb_wait_front(cb, 1);
        noc_async_write_page(tile, output(), get_read_ptr(cb));
        noc_async_write_barrier();
        cb_pop_front(cb, 1);
    }
}

void kernel_main() {
    switch (which()) {
        case named("credit_before_reserve"):
        case named("push_before_flag"):
        case named("count_one_short"):
            return drain(kOut, me() == 1 ? 5 : 0);
        case named("other_format"):
            return drain(kOut, 1);
        case named("own_write"):
        case named("store_after_push"):
            return drain(kTwo, 1);
        case named("wait_beside_pop"):
            drain(kTwo, 1);
            cb_wait_front(kFour, 1);
            return cb_pop_front(kFour, 1);
    }
}
