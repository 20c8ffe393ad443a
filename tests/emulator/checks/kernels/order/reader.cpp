#include <initializer_list>

#include "order.h"

static void fetch(uint32_t page, uint32_t to) {
    noc_async_read_page(page, input(), to);
    noc_async_read_barrier();
}

static void deliver(uint32_t from, uint32_t page = 0) {
    noc_async_write_page(page, output(), from);
    noc_async_write_barrier();
}

static void signal(uint32_t core, uint8_t noc = 0) {
    noc_semaphore_inc(on_core(core, get_semaphore(0)), 1, noc);
}

/// Core 0 streams five pages into a buffer of core 1, which gives a credit for each.
static void stream(uint32_t mistake) {
    const uint32_t base = get_write_ptr(kTwo);
    for (uint32_t page = 0; page < 5; page++) {
        if (me() == 0) {
            fetch(page, get_write_ptr(kFour));
            noc_semaphore_wait_min(flag(), page + 1);
            noc_async_write(get_write_ptr(kFour), on_core(1, base + page % 2 * kTile), kTile);
            signal(1);
            noc_async_writes_flushed();
        } else if (mistake == named("credit_before_reserve")) {
            signal(0);
            cb_reserve_back(kTwo, 1);
            noc_semaphore_wait_min(flag(), page + 1);
            cb_push_back(kTwo, 1);
        } else if (mistake == named("push_before_flag")) {
            cb_reserve_back(kTwo, 1);
            signal(0);
            cb_push_back(kTwo, 1);
            noc_semaphore_wait_min(flag(), page + 1);
        } else {
            cb_reserve_back(kTwo, 1);
            signal(0);
            noc_semaphore_wait_min(flag(), page + (mistake == 0));
            cb_push_back(kTwo, 1);
        }
    }
}

static void between_cores(uint32_t page) {
    switch (which()) {
        case named("credit_before_reserve"):
        case named("push_before_flag"):
        case named("count_one_short"):
            return stream(fixed() ? 0 : which());
        case named("flag_overtakes"):
            if (me() == 1) {
                noc_semaphore_wait(flag(), 1);
                return deliver(page);
            }
            fetch(0, page);
            noc_async_write(page, on_core(1, page), kTile);
            return signal(1, fixed() ? 0 : 1);
        case named("stale_flag"):
            // The flag is never cleared, so the second wait passes on the first signal.
            for (uint32_t round = 0; round < 2; round++) {
                const uint32_t slot = page + round * kTile, value = fixed() ? 1 + round : 1;
                if (me() == 0) {
                    fetch(round, slot);
                    noc_async_write(slot, on_core(1, slot), kTile);
                    noc_inline_dw_write(on_core(1, get_semaphore(0)), value);
                } else {
                    km::target::sleep(100'000);
                    noc_semaphore_wait_min(flag(), value);
                    deliver(slot, round);
                }
            }
            return;
        case named("taken_by_decrement"):
            for (uint32_t slot = 0; slot < 3; slot++) {
                if (me() == 0) {
                    fetch(slot, page + slot * kTile);
                    noc_async_write(page + slot * kTile, on_core(1, page + slot * kTile), kTile);
                    signal(1);
                } else {
                    riscv_wait(100'000);
                    noc_semaphore_wait_min(flag(), 1);
                    noc_semaphore_inc(get_noc_addr(get_semaphore(0)), fixed() ? -1 : 0);
                    noc_async_atomic_barrier();
                    deliver(page + slot * kTile, slot);
                }
            }
            return;
        case named("flag_by_a_third"):
            if (me() == 0) {
                fetch(0, page);
                noc_async_write(page, on_core(2, page), kTile);
                fixed() ? noc_async_write_barrier() : noc_async_writes_flushed();
                return signal(1);
            }
            noc_semaphore_wait(flag(), 1);
            return me() == 1 ? signal(2) : deliver(page);
        case named("two_writers"):
            if (me() == 2) {
                noc_semaphore_wait(flag(), 2);
                return deliver(page);
            }
            fetch(fixed() ? 0 : me(), page);
            noc_async_write(page, on_core(2, page), kTile);
            return signal(2);
        case named("read_before_ready"):
            if (me() == 0) {
                fixed() ? (fetch(0, page), signal(1)) : (signal(1), fetch(0, page));
                return;
            }
            noc_semaphore_wait(flag(), 1);
            noc_async_read(on_core(0, page), page, kTile);
            noc_async_read_barrier();
            return deliver(page);
        case named("two_dram_writers"):
            fetch(me(), page);
            return deliver(page, fixed() ? me() : 0);
        case named("unrelated_signal"):
            // Core 1 hears from core 2, and core 0 tells only core 3.
            if (me() == 0) {
                fetch(0, page);
                deliver(page, 1);
                return signal(fixed() ? 2 : 3);
            }
            if (me() == 2) {
                noc_semaphore_wait(flag(), fixed());
                return signal(1);
            }
            if (me() == 1) {
                noc_semaphore_wait(flag(), 1);
                noc_async_read_page(1, output(), page);
                noc_async_read_barrier();
                deliver(page);
            }
            return;
        case named("reset_after_credit"):
            for (uint32_t round = 0; round < 3; round++) {
                if (me() == 0) {
                    signal(1);
                    noc_semaphore_wait_min(flag(), round + 1);
                } else {
                    noc_semaphore_wait(flag(), 1);
                    fixed() ? (*flag() = 0, signal(0)) : (signal(0), void(*flag() = 0));
                }
            }
            return me() == 1 ? (fetch(0, page), deliver(page)) : void();
        case named("skipped_value"):
            if (me() == 0) {
                signal(1);
                fetch(0, page);
                deliver(page);
                return signal(1);
            }
            return fixed() ? noc_semaphore_wait_min(flag(), 1) : noc_semaphore_wait(flag(), 1);
        case named("unrelated_answer"):
            if (me() == 0) {
                fetch(0, page);
                noc_async_write(page, on_core(1, page), kTile);
                signal(1);
                noc_semaphore_wait(flag(), 1);
                return fetch(1, page);
            }
            noc_semaphore_wait_min(flag(), fixed());
            signal(0);
            noc_semaphore_wait(flag(), 1);
            return deliver(page);
        case named("link_left_open"):
            if (me() == 0) {
                fetch(0, page);
                const uint64_t other = get_noc_multicast_addr(2, 2, 2, 2, page);
                noc_async_write_multicast(page, other, kTile, 1, !fixed());
                deliver(page);
            }
            return;
    }
}

static void on_one_core(uint32_t page) {
    auto* words = km::l1(get_write_ptr(kTwo));
    switch (which()) {
        case named("own_write"):
            fetch(0, page);
            cb_reserve_back(kTwo, 1);
            noc_async_write(page, get_noc_addr(get_write_ptr(kTwo)), kTile);
            fixed() ? noc_async_write_barrier() : noc_async_writes_flushed();
            return cb_push_back(kTwo, 1);
        case named("only_itself"):
            fetch(0, page);
            if (!fixed()) {
                const uint64_t own = get_noc_multicast_addr(1, 2, 1, 2, page + kTile);
                noc_async_write_multicast_loopback_src(page, own, kTile, 1);
            }
            return deliver(page);
        case named("long_packet"): {
            const uint32_t twelve = get_write_ptr(kTwelve), bytes = (fixed() ? 8 : 9) * kTile;
            fetch(0, twelve);
            deliver(twelve);
            return noc_async_read_one_packet(get_noc_addr(twelve), twelve, bytes);
        }
        case named("state_lost"):
            noc_async_read_one_packet_set_state(input().get_noc_addr(0), kTile);
            fetch(fixed() ? 0 : 1, page);
            noc_async_read_one_packet_with_state(input().get_bank_base_address(), page);
            noc_async_read_barrier();
            return deliver(page);
        case named("past_the_page"):
            fetch(0, page);
            noc_async_write(page, large().get_noc_addr(0, fixed() ? kTile - 64 : kTile), 64);
            return deliver(page);
        case named("other_format"):
            cb_reserve_back(kTwo, 1);
            noc_async_read(fixed() ? input().get_noc_addr(0) : floats().get_noc_addr(0),
                           get_write_ptr(kTwo), kTile);
            noc_async_read_barrier();
            return cb_push_back(kTwo, 1);
        case named("store_past_buffer"):
            if (fixed()) {
                // One loop may fill neighbouring buffers.
                for (auto* each : {km::l1(page), words, km::l1(get_write_ptr(kTwelve))}) {
                    for (uint32_t word = 0; word < kTile / 2; word++) {
                        each[word] = 0;
                    }
                }
            }
            for (uint32_t face = 0; face < 8u + !fixed(); face++) {
                for (uint32_t word = 0; word < 8; word += 2) {
                    words[face * 128 + word] = 1, words[face * 128 + word + 1] = 0;
                }
            }
            fetch(0, page);
            return deliver(page);
        case named("store_after_push"):
            cb_reserve_back(kTwo, 1);
            fetch(0, get_write_ptr(kTwo));
            cb_push_back(kTwo, 1);
            words[fixed() ? kTile / 4 : 0] = 0;
            return;
        case named("wait_beside_pop"):
            cb_reserve_back(kFour, 1);
            cb_push_back(kFour, 1);
            if (fixed()) {
                cb_wait_front(kFour, 1);
            }
            cb_reserve_back(kTwo, 1);
            fetch(0, get_write_ptr(kTwo));
            cb_push_back(kTwo, 1);
            return cb_wait_front(kFour, !fixed());
    }
}

/// Core 0 waits for a word that core 1 sets, but only in the twin.
static void spins(uint32_t page) {
    const auto* plain = const_cast<const uint32_t*>(flag());
    const uint64_t remote = on_core(1, get_semaphore(0));
    if (me() == 1 && fixed()) {
        km::target::sleep(3'000'000);
        signal(0);
        *flag() = 1;
    }
    switch (me() == 0 ? which() : 0) {
        case named("plain_spin"):
            while (*plain == 0) {
                invalidate_l1_cache();
            }
            break;
        case named("spin_with_pauses"):
            while (*flag() == 0) {
                riscv_wait(100);
            }
            break;
        case named("remote_spin"):
            do {
                noc_async_read(remote, page, 4);
                noc_async_read_barrier();
            } while (*km::l1(page) == 0);
            break;
        case named("spin_on_a_copy"):
            for (const bool set = *flag() != 0; !(fixed() ? *flag() != 0 : set);) {
                invalidate_l1_cache();
            }
            break;
        default:
            return;
    }
    fetch(0, page);
    deliver(page);
}

void kernel_main() {
    const uint32_t page = get_write_ptr(kFour);
    switch (which()) {
        case named("plain_spin"):
        case named("remote_spin"):
        case named("spin_with_pauses"):
        case named("spin_on_a_copy"):
            spins(page);
            break;
        default:
            between_cores(page);
            on_one_core(page);
    }
    noc_async_full_barrier(0);
    noc_async_full_barrier(1);
}
