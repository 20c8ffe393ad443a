// Circular buffers, for movers and compute alike.
#pragma once

#include "komorebi/emulator/processor.h"

/// tt-metal's names for formats.
enum class DataFormat : uint8_t {
    Float32 = 0,
    Float16_b = 5,
    Bfp8_b = 6,
    Bfp4_b = 7,
    Int32 = 8,
    UInt16 = 9,
    UInt32 = 24,
    UInt8 = 30,
};

namespace tt {

using ::DataFormat;

// clang-format off
enum CBIndex : uint8_t {
    c_0, c_1, c_2, c_3, c_4, c_5, c_6, c_7, c_8, c_9, c_10, c_11, c_12, c_13, c_14, c_15, c_16,
    c_17, c_18, c_19, c_20, c_21, c_22, c_23, c_24, c_25, c_26, c_27, c_28, c_29, c_30, c_31,
};
// clang-format on

}  // namespace tt

namespace km::emulator {

enum BufferFact : uint32_t {
    kReadPointer,
    kWritePointer,
    kPagesAfterFront,
    kPagesAfterBack,
    kBase,
    kPageBytes,
    kPages,
    kFormat,
    kTileBytes,
};

KM_INLINE uint32_t fact(uint32_t cb, BufferFact which) { return KM_CALL(buffer_fact, cb, which); }

}  // namespace km::emulator

/// Blocks until `pages` pages of buffer `cb` are ready to read.
///
/// Only the buffer's consumer may call this. It removes nothing: the pages stay valid until
/// cb_pop_front(), and a second wait counts them again. Asking for more pages than will ever come
/// hangs a card; the emulator reports a deadlock at this line.
KM_INLINE void cb_wait_front(uint32_t cb, uint32_t pages) { KM_CALL(wait_front, cb, pages); }

/// Frees the first `pages` pages. It never blocks, and may not cross the buffer's end.
KM_INLINE void cb_pop_front(uint32_t cb, uint32_t pages) { KM_CALL(pop_front, cb, pages); }

/// Blocks until `pages` pages of buffer `cb` are free. In compute, only the packing waits.
KM_INLINE void cb_reserve_back(uint32_t cb, uint32_t pages) { KM_CALL(reserve_back, cb, pages); }

/// Hands `pages` pages to the consumer. It never blocks, and may not cross the buffer's end.
KM_INLINE void cb_push_back(uint32_t cb, uint32_t pages) { KM_CALL(push_back, cb, pages); }

/// The bytes of one tile in the buffer's format.
KM_INLINE int32_t get_tile_size(uint32_t cb) {
    return km::emulator::fact(cb, km::emulator::kTileBytes);
}

KM_INLINE DataFormat get_dataformat(uint32_t cb) {
    return static_cast<DataFormat>(km::emulator::fact(cb, km::emulator::kFormat));
}
