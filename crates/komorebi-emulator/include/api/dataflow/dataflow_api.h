// tt-metal's API for the reader and the writer.
#pragma once

#ifdef COMPILE_FOR_TRISC
#error "this header is for the reader and the writer; the compute kernel cannot use the NoC"
#endif

#include "api/tensor/tensor_accessor.h"
#include "komorebi/emulator/buffers.h"
#include "komorebi/emulator/noc.h"
#include "komorebi/emulator/noc_state.h"

/// The L1 address of the first page that cb_wait_front() waited for.
KM_INLINE uint32_t get_read_ptr(uint32_t cb) { return fact(cb, km::emulator::kReadPointer); }

/// The L1 address of the first page that cb_reserve_back() reserved.
KM_INLINE uint32_t get_write_ptr(uint32_t cb) { return fact(cb, km::emulator::kWritePointer); }

/// Whether cb_wait_front() would return at once.
KM_INLINE bool cb_pages_available_at_front(uint32_t cb, uint32_t pages) {
    return KM_CALL(pages_filled, cb, pages) || (KM_CALL(poll, 0, 0), false);
}

/// Whether cb_reserve_back() would return at once.
KM_INLINE bool cb_pages_reservable_at_back(uint32_t cb, uint32_t pages) {
    return KM_CALL(pages_free, cb, pages) || (KM_CALL(poll, 0, 0), false);
}
