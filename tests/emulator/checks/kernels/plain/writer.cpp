#include "cases.h"

static void drain(uint32_t cb, uint32_t pages) {
    cb_wait_front(cb, pages);
    cb_pop_front(cb, pages);
}

/// Core 0 sends its page into a buffer that core 1 has not reserved, and then a flag.
static void send_with_flag() {
    const uint32_t arrival = get_write_ptr(kFour);
    if (me() == 0) {
        cb_wait_front(kTwo, 1);
        noc_async_write(get_read_ptr(kTwo), on_core(1, arrival), kTile);
        noc_semaphore_inc(on_core(1, get_semaphore(0)), 1);
        if (which() == named("answer_for_flush")) {
            noc_semaphore_wait(flag(), 1);
        } else {
            noc_async_atomic_barrier();
        }
        cb_pop_front(kTwo, 1);
        return;
    }
    if (which() == named("polled_flag")) {
        while (*flag() == 0) {
        }
    } else {
        noc_semaphore_wait(flag(), 1);
    }
    noc_semaphore_inc(on_core(0, get_semaphore(0)), 1);
    noc_async_write_page(0, output(), arrival);
    noc_async_full_barrier();
}

void kernel_main() {
    switch (which()) {
        case named("push_wraps"):
            drain(kFour, 3);
            break;
        case named("five_then_seven"):
            drain(kTwelve, 5);
            drain(kTwelve, 7);
            break;
        case named("one_page_short"):
            for (uint32_t page = 0; page < 24; page++) {
                drain(kTwo, 1);
            }
            break;
        case named("buffer_too_small"):
            cb_wait_front(kTwo, 4);
            break;
        case named("fill_after_push"):
            drain(kTwo, 1);
            break;
        case named("pop_unwaited"):
            cb_wait_front(kTwo, 1);
            cb_pop_front(kTwo, 2);
            break;
        case named("send_unwaited"):
            cb_wait_front(kTwo, 1);
            noc_async_write_page(0, output(), get_read_ptr(kTwo) + kTile);
            noc_async_write_barrier();
            break;
        case named("two_producers"):
            cb_reserve_back(kFour, 1);
            cb_push_back(kFour, 1);
            break;
        case named("two_consumers"):
            drain(kFour, 1);
            break;
        case named("pop_before_flush"):
            cb_wait_front(kTwo, 1);
            noc_async_write_page(0, output(), get_read_ptr(kTwo));
            cb_pop_front(kTwo, 1);
            noc_async_write_barrier();
            break;
        case named("flush_other_noc"):
            cb_wait_front(kTwo, 1);
            noc_async_write(get_read_ptr(kTwo), output().get_noc_addr(0), kTile, 0);
            noc_async_writes_flushed();
            cb_pop_front(kTwo, 1);
            break;
        case named("flush_only"):
        case named("reserve_ahead"):
        case named("push_once_unreserved"):
            cb_wait_front(kTwo, 1);
            noc_async_write_page(0, output(), get_read_ptr(kTwo));
            noc_async_writes_flushed();
            cb_pop_front(kTwo, 1);
            break;
        case named("answer_for_flush"):
        case named("data_then_flag"):
        case named("polled_flag"):
            send_with_flag();
            break;
        case named("flush_posted_only"):
            cb_wait_front(kTwo, 1);
            noc_async_write_page(0, output(), get_read_ptr(kTwo));
            noc_async_posted_writes_flushed();
            cb_pop_front(kTwo, 1);
            break;
    }
}
