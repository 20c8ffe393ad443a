#include "api/debug/dprint.h"
#include "cases.h"

static void push(uint32_t cb, uint32_t pages) {
    cb_reserve_back(cb, pages);
    cb_push_back(cb, pages);
}

static void fetch(uint32_t cb, uint32_t page) {
    cb_reserve_back(cb, 1);
    noc_async_read_page(page, input(), get_write_ptr(cb));
    noc_async_read_barrier();
    cb_push_back(cb, 1);
}

__attribute__((noinline)) static uint32_t large_frame(uint32_t index) {
    volatile uint32_t table[4096];
    table[index] = 1;
    return table[index];
}

static void buffers() {
    switch (which()) {
        case named("push_wraps"):
            for (uint32_t block = 0; block < 2; block++) {
                cb_reserve_back(kFour, 3);
                cb_push_back(kFour, 3);
            }
            break;
        case named("five_then_seven"):
            push(kTwelve, 5);
            push(kTwelve, 7);
            break;
        case named("one_page_short"):
            for (uint32_t page = 0; page < 23; page++) {
                push(kTwo, 1);
            }
            break;
        case named("buffer_too_small"):
            for (uint32_t page = 0; page < 4; page++) {
                push(kTwo, 1);
            }
            break;
        case named("push_unreserved"):
            cb_reserve_back(kFour, 1);
            cb_push_back(kFour, 2);
            break;
        case named("fill_at_read_pointer"):
            fetch(kTwo, 0);
            cb_reserve_back(kTwo, 1);
            noc_async_read_page(1, input(), get_read_ptr(kTwo));
            noc_async_read_barrier();
            break;
        case named("fill_after_push"): {
            cb_reserve_back(kTwo, 1);
            const uint32_t page = get_write_ptr(kTwo);
            cb_push_back(kTwo, 1);
            noc_async_read_page(0, input(), page);
            noc_async_read_barrier();
            break;
        }
        case named("fill_next_buffer"):
            cb_reserve_back(kTwo, 2);
            for (uint32_t page = 0; page < 3; page++) {
                noc_async_read_page(page, input(), get_write_ptr(kTwo) + page * kTile);
            }
            noc_async_read_barrier();
            break;
        case named("reserve_ahead"):
            cb_reserve_back(kTwo, 2);
            fetch(kTwo, 0);
            break;
        case named("push_once_unreserved"):
            noc_async_read_page(0, input(), get_write_ptr(kTwo));
            noc_async_read_barrier();
            cb_push_back(kTwo, 1);
            break;
        case named("scratch"): {
            cb_reserve_back(kTwelve, 1);
            const uint32_t scratch = get_write_ptr(kTwelve);
            cb_push_back(kTwelve, 1);
            noc_async_read_page(0, input(), scratch);
            noc_async_read_barrier();
            for (uint32_t word = 0; word < kTile / 4; word++) {
                *km::l1(scratch + 5 * kTile + 4 * word) = *km::l1(scratch + 4 * word);
            }
            noc_async_write_page(0, output(), scratch + 5 * kTile);
            noc_async_write_barrier();
            break;
        }
        case named("no_buffer"):
            cb_reserve_back(7, 1);
            break;
        case named("pop_unwaited"):
            push(kTwo, 2);
            break;
        case named("unpack_unwaited"):
        case named("send_unwaited"):
            fetch(kTwo, 0);
            fetch(kTwo, 1);
            break;
        case named("two_producers"):
        case named("two_consumers"):
            push(kFour, 2);
            break;
        case named("pack_unreserved"):
        case named("pop_before_flush"):
        case named("flush_posted_only"):
        case named("flush_other_noc"):
        case named("flush_only"):
        case named("answer_for_flush"):
        case named("data_then_flag"):
        case named("polled_flag"):
            fetch(kTwo, 0);
            break;
    }
}

static void transfers() {
    const uint32_t page = get_write_ptr(kFour);
    switch (which()) {
        case named("push_before_barrier"):
            cb_reserve_back(kFour, 1);
            noc_async_read_page(0, input(), get_write_ptr(kFour));
            cb_push_back(kFour, 1);
            break;
        case named("load_before_barrier"):
            noc_async_read_page(0, input(), page);
            noc_async_write_barrier();
            *flag() = *km::l1(page + 8);
            noc_async_read_barrier();
            break;
        case named("send_before_barrier"):
            noc_async_read_page(0, input(), page);
            noc_async_write_page(0, output(), page);
            noc_async_full_barrier();
            break;
        case named("store_before_flush"):
            for (uint32_t index = 0; index < 2; index++) {
                *km::l1(page) = index;
                noc_async_write(page, output().get_noc_addr(index), 4);
            }
            noc_async_write_barrier();
            break;
        case named("read_before_flush"):
            for (uint32_t index = 0; index < 2; index++) {
                noc_async_read_page(index, input(), page);
                noc_async_read_barrier();
                noc_async_write_page(index, output(), page);
            }
            noc_async_write_barrier();
            break;
        case named("return_with_read"):
            noc_async_read_page(0, input(), page);
            break;
        case named("return_with_write"):
            noc_async_write_page(0, output(), page);
            break;
        case named("return_with_increment"):
            noc_semaphore_inc(on_core(0, get_semaphore(0)), 1);
            break;
        case named("misaligned"):
            noc_async_read(input().get_noc_addr(0, 32), page, 32);
            noc_async_read_barrier();
            break;
        case named("congruent"):
            noc_async_read(input().get_noc_addr(0, 65), page + 1, 31);
            noc_async_read_barrier();
            noc_async_write(page + 1, output().get_noc_addr(0, 1), 31);
            noc_async_write_barrier();
            break;
        case named("miscount"):
        case named("bystanders"): {
            const uint64_t square = get_noc_multicast_addr(2, 2, 3, 3, page);
            const uint32_t receivers = which() == named("miscount") ? 3 : 4;
            if (me() == 0) {
                noc_async_write_multicast(page, square, kTile, receivers);
            }
            noc_async_write_barrier();
            break;
        }
        case named("uneven_split"): {
            const uint32_t share = me() < 3 ? 2 : 5 - 3 * 2;
            for (uint32_t index = 0; me() != 2 && index < share; index++) {
                noc_async_read_page(2 * me() + index, input(), page);
                noc_async_read_barrier();
            }
            break;
        }
        case named("idle_cores"):
            noc_async_read(input().get_noc_addr(me() % 3), page, me() < 3 ? kTile : 0);
            noc_async_read_barrier();
            break;
        case named("partition"): {
            const km::Partition mine = km::partition(5, me(), get_arg_val<uint32_t>(5));
            for (uint32_t index = mine.start; index < mine.start + mine.len; index++) {
                noc_async_read_page(index, input(), page);
                noc_async_read_barrier();
                noc_async_write_page(index, output(), page);
                noc_async_write_barrier();
            }
            break;
        }
        case named("off_the_buffer"):
            noc_async_read_page(0, input(), page + 4 * kTile - 64);
            break;
        case named("nowhere"):
            noc_async_write(page, on_core(1, 0x80000), 64);
            break;
        case named("no_core"):
            noc_async_write(page, get_noc_addr(0, 0, page), 64);
            break;
        case named("from_the_stack"): {
            alignas(16) uint32_t word = 7;
            const auto address = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(&word));
            noc_async_write(address, output().get_noc_addr(0), 4);
            break;
        }
        case named("wrong_page_size"):
            noc_async_read_page(0, singles(), page);
            noc_async_read_barrier();
            break;
        case named("signal_before_barrier"):
        case named("signal_after_barrier"):
            if (me() == 0) {
                noc_async_write_page(3, output(), page);
                if (which() == named("signal_after_barrier")) {
                    noc_async_write_barrier();
                }
                noc_semaphore_inc(on_core(1, get_semaphore(0)), 1);
            } else {
                noc_semaphore_wait(flag(), 1);
                noc_async_read_page(3, output(), page);
            }
            noc_async_full_barrier();
            break;
    }
}

void kernel_main() {
    buffers();
    transfers();
    switch (which()) {
        case named("argument_index"):
            *flag() = get_arg_val<uint32_t>(9);
            break;
        case named("assertion"):
            ASSERT(me() == 1);
            break;
        case named("no_semaphore"):
            *flag() = get_semaphore(3);
            break;
        case named("large_frame"):
            *flag() = large_frame(me());
            break;
        case named("overshoot"):
            noc_semaphore_set(flag(), 2);
            noc_semaphore_wait(flag(), 1);
            break;
        case named("fresh_memory"):
            noc_async_write_page(0, output(), get_write_ptr(kTwelve));
            noc_async_write_barrier();
            break;
        case named("flag_on_other_noc"):
            // The flag usually arrives second, by luck.
            if (me() == 0) {
                *km::l1(get_write_ptr(kFour)) = 0x3F803F80;
                noc_async_write(get_write_ptr(kFour), on_core(1, get_write_ptr(kFour)), 4);
                noc_semaphore_inc(on_core(1, get_semaphore(0)), 1, 1);
                noc_async_write_barrier();
                noc_async_atomic_barrier(1);
            } else {
                noc_semaphore_wait(flag(), 1);
                const uint32_t seen = *km::l1(get_write_ptr(kFour));
                noc_inline_dw_write(output().get_noc_addr(0), seen);
                noc_async_write_barrier();
            }
            break;
        case named("divide_by_zero"):
            *flag() = which() / me();
            break;
        case named("print"):
            DPRINT << "core " << me() << ENDL();
            break;
    }
}
