// The emulator's primitives for the reader and the writer. See `device-kernels/README.md`.
#pragma once

#include "komorebi/api/noc.h"

constexpr uint32_t NUM_DRAM_BANKS = 8;

namespace km::target {

/// What a barrier waits for.
enum Barrier : uint32_t { kReads, kWritesSent, kWrites, kIncrements };

/// By NoC: whether a posted write has started since the last flush of such writes.
inline bool has_posted[2];

template <bool writes>
KM_INLINE void keep_state(uint64_t address, uint32_t bytes, uint8_t noc) {
    KM_CALL(noc_keep, (noc & 1) | writes << 1, address, bytes);
}
template <bool writes>
KM_INLINE uint64_t kept_core(uint8_t noc) {
    return KM_CALL(noc_kept, (noc & 1) | writes << 1, false) >> 32 << 32;
}
template <bool writes>
KM_INLINE uint32_t kept_bytes(uint8_t noc) {
    return static_cast<uint32_t>(KM_CALL(noc_kept, (noc & 1) | writes << 1, true));
}

template <uint32_t max_bytes = NOC_MAX_BURST_SIZE>
KM_INLINE void check_packet(uint32_t bytes) {
    if (max_bytes <= NOC_MAX_BURST_SIZE && bytes > NOC_MAX_BURST_SIZE) {
        KM_CALL(packet_too_long, bytes);
    }
}

KM_INLINE uint64_t dram_address(uint32_t bank, uint32_t address) {
    return api::noc_address(17 + bank / 4, 12 + bank % 4 * 3, address);
}

/// The worker checks that the next transfer stays within this tensor, and within this page.
KM_INLINE void accessed_page(uint32_t tensor, uint32_t aligned_page_bytes, uint32_t page,
                             uint32_t offset) {
    const uint32_t is_past = offset != 0 && offset >= aligned_page_bytes;
    emulator::store_unhooked(emulator::context().page[0], tensor);
    emulator::store_unhooked(emulator::context().page[1], aligned_page_bytes | is_past << 31);
    emulator::store_unhooked(emulator::context().page[2], page);
}

/// The address of a page of a sharded tensor. The worker reports a transfer to one past the end.
KM_INLINE uint64_t bounded(uint64_t address, uint32_t page, uint32_t pages) {
    constexpr uint64_t kOutside = uint64_t{1} << 62, kLastPage = (1 << 30) - 1;
    return page < pages ? address : kOutside | (page < kLastPage ? page : kLastPage) << 32 | pages;
}

KM_INLINE void noc_read(uint64_t from, uint32_t to, uint32_t bytes, uint8_t noc) {
    KM_CALL(noc_read, from, to, bytes, noc);
}
template <bool posted>
KM_INLINE void posting([[maybe_unused]] uint8_t noc) {
    if constexpr (posted) {
        has_posted[noc & 1] = true;
    }
}
KM_INLINE void noc_write(uint32_t from, uint64_t to, uint32_t bytes, uint8_t noc) {
    KM_CALL(noc_write, from, to, bytes, noc);
}
KM_INLINE void noc_write_word(uint64_t to, uint32_t value, uint8_t noc) {
    KM_CALL(noc_write_word, to, value, noc);
}
template <bool loopback>
KM_INLINE void noc_multicast(uint32_t from, uint64_t to, uint32_t bytes, uint32_t receivers,
                             bool linked, uint8_t noc) {
    KM_CALL(noc_multicast, from, to, bytes, receivers, (noc & 1) | loopback << 1 | linked << 2);
}
template <bool posted = false>
KM_INLINE void noc_increment(uint64_t word, uint32_t amount, uint8_t noc) {
    KM_CALL(noc_increment, word, amount, (noc & 1) | posted << 1);
}

KM_INLINE void await_reads(uint8_t noc) { KM_CALL(noc_barrier, kReads, noc); }
KM_INLINE void await_writes_sent(uint8_t noc) { KM_CALL(noc_barrier, kWritesSent, noc); }
KM_INLINE void await_writes(uint8_t noc) { KM_CALL(noc_barrier, kWrites, noc); }
KM_INLINE void await_increments(uint8_t noc) { KM_CALL(noc_barrier, kIncrements, noc); }

/// With no posted write under way this waits for nothing, as on a card.
KM_INLINE void await_posted_writes_sent(uint8_t noc) {
    if (has_posted[noc & 1]) {
        has_posted[noc & 1] = false;
        await_writes_sent(noc);
    }
}

KM_INLINE uint32_t semaphore_address(uint32_t id) { return KM_CALL(semaphore_address, id); }
template <bool at_least>
KM_INLINE void await_word(volatile uint32_t* word, uint32_t value) {
    KM_CALL(semaphore_wait, emulator::bits(word), value, at_least);
}

}  // namespace km::target

/// This function of the API is here since it knows a Blackhole's grid, whose columns 8 and 9 have
/// no cores.
KM_RUNTIME void noc_semaphore_inc_multicast(uint64_t to, uint32_t amount, uint32_t receivers,
                                            uint8_t noc = noc_index,
                                            uint8_t = NOC_MULTICAST_WRITE_VC) {
    const uint32_t low = noc == 0 ? 48 : 36, high = noc == 0 ? 36 : 48;
    uint32_t reached = 0;
    for (uint32_t y = to >> (low + 6) & 63; y <= (to >> (high + 6) & 63); y++) {
        for (uint32_t x = to >> low & 63; x <= (to >> high & 63); x++) {
            if (x != 8 && x != 9 && (x != my_x[noc] || y != my_y[noc])) {
                KM_CALL(noc_increment, km::api::noc_address(x, y, to), amount, (noc & 1) | 4);
                reached++;
            }
        }
    }
    ASSERT(reached == receivers && receivers > 0);
}
