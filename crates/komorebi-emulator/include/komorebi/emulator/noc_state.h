// Transfers that keep their target from an earlier call, transaction ids, and increments of many
// cores.
//
// The emulator does not tell transaction ids apart: a barrier for one waits for all.
#pragma once

#include "komorebi/emulator/noc.h"
#include "noc/noc_parameters.h"

namespace km::emulator {

/// What a `set_state` call leaves in a NoC's registers.
struct Target {
    uint64_t core;
    uint32_t bytes;
    KM_INLINE void set(uint64_t address, uint32_t length) {
        core = address >> 32 << 32, bytes = length;
    }
};

inline Target read_state[2], write_state[2];

}  // namespace km::emulator

KM_INLINE void noc_async_read_set_state(uint64_t from, uint8_t noc = noc_index) {
    km::emulator::read_state[noc & 1].set(from, 0);
}

/// Reads from the core or bank that the state names.
template <bool = true, bool = false>
KM_INLINE void noc_async_read_with_state(uint32_t from, uint32_t to, uint32_t bytes,
                                         uint8_t noc = noc_index) {
    noc_async_read(km::emulator::read_state[noc & 1].core | from, to, bytes, noc);
}

template <bool = false>
KM_INLINE void noc_async_read_one_packet_set_state(uint64_t from, uint32_t bytes,
                                                   uint32_t /*channel*/ = 0,
                                                   uint8_t noc = noc_index) {
    ASSERT(bytes <= NOC_MAX_BURST_SIZE);
    km::emulator::read_state[noc & 1].set(from, bytes);
}

template <bool = true, bool = false>
KM_INLINE void noc_async_read_one_packet_with_state(uint32_t from, uint32_t to,
                                                    uint32_t /*channel*/ = 0,
                                                    uint8_t noc = noc_index) {
    noc_async_read_with_state(from, to, km::emulator::read_state[noc & 1].bytes, noc);
}

KM_INLINE void noc_async_write_one_packet_set_state(uint64_t to, uint32_t bytes,
                                                    uint8_t noc = noc_index,
                                                    uint8_t = NOC_UNICAST_WRITE_VC) {
    ASSERT(bytes <= NOC_MAX_BURST_SIZE);
    km::emulator::write_state[noc & 1].set(to, bytes);
}

KM_INLINE void noc_async_write_one_packet_with_state(uint32_t from, uint32_t to,
                                                     uint8_t noc = noc_index) {
    noc_async_write(from, km::emulator::write_state[noc & 1].core | to,
                    km::emulator::write_state[noc & 1].bytes, noc);
}

KM_INLINE void noc_async_read_set_trid(uint32_t id = 0, uint8_t = noc_index) {
    ASSERT(id <= NOC_MAX_TRANSACTION_ID);
}
KM_INLINE void noc_async_write_set_trid(uint32_t id = 0, uint8_t = noc_index) {
    ASSERT(id <= NOC_MAX_TRANSACTION_ID);
}

template <bool = false, bool = false>
KM_INLINE void noc_async_read_one_packet_with_state_with_trid(uint32_t base, uint32_t from,
                                                              uint32_t to, uint32_t id = 0,
                                                              uint8_t noc = noc_index) {
    noc_async_read_set_trid(id, noc);
    noc_async_read_one_packet_with_state(base + from, to, 0, noc);
}

KM_INLINE void noc_async_read_barrier_with_trid(uint32_t, uint8_t noc = noc_index) {
    noc_async_read_barrier(noc);
}
KM_INLINE void noc_async_write_barrier_with_trid(uint32_t, uint8_t noc = noc_index) {
    noc_async_write_barrier(noc);
}
KM_INLINE void noc_async_write_flushed_with_trid(uint32_t, uint8_t noc = noc_index) {
    noc_async_writes_flushed(noc);
}

/// Adds to a word of each core of a rectangle but this one. It is timed as one increment a core.
KM_RUNTIME void noc_semaphore_inc_multicast(uint64_t to, uint32_t amount, uint32_t receivers,
                                            uint8_t noc = noc_index,
                                            uint8_t = NOC_MULTICAST_WRITE_VC) {
    const uint32_t low = noc == 0 ? 48 : 36, high = noc == 0 ? 36 : 48;
    uint32_t reached = 0;
    for (uint32_t y = to >> (low + 6) & 63; y <= (to >> (high + 6) & 63); y++) {
        for (uint32_t x = to >> low & 63; x <= (to >> high & 63); x++) {
            if (x != 8 && x != 9 && (x != my_x[noc] || y != my_y[noc])) {
                noc_semaphore_inc(get_noc_addr(x, y, static_cast<uint32_t>(to)), amount, noc);
                reached++;
            }
        }
    }
    ASSERT(reached == receivers && receivers > 0);
}
