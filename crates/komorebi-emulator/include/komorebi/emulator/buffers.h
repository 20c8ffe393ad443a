// Circular buffers, for movers and compute alike.
#pragma once

#include "komorebi/emulator/processor.h"

/// tt-metal's names for formats. A buffer can have those of Rust's `Format`.
// clang-format off
enum class DataFormat : uint8_t {
    Float32 = 0, Float16 = 1, Bfp8 = 2, Bfp4 = 3, Tf32 = 4, Float16_b = 5, Bfp8_b = 6, Bfp4_b = 7,
    Int32 = 8, UInt16 = 9, Lf8 = 10, Bfp2 = 11, Int8 = 14, Bfp2_b = 15, UInt32 = 24, Fp8_e4m3 = 26,
    UInt8 = 30, Invalid = 255,
};
// clang-format on

/// Each buffer's format and, above that, its tiles' rows and bytes; and last the fidelity. A kernel
/// is first compiled without them, so that one image serves every format. If it needs them as
/// constants, the error names this array, and the kernel is compiled again with them.
#ifdef KM_PROGRAM_FACTS
constexpr uint32_t km_program_facts[65] = {KM_PROGRAM_FACTS};
#else
extern const uint32_t km_program_facts[65];
#endif

namespace tt {

using ::DataFormat;

// clang-format off
enum CBIndex : uint8_t {
    c_0, c_1, c_2, c_3, c_4, c_5, c_6, c_7, c_8, c_9, c_10, c_11, c_12, c_13, c_14, c_15, c_16,
    c_17, c_18, c_19, c_20, c_21, c_22, c_23, c_24, c_25, c_26, c_27, c_28, c_29, c_30, c_31,
    c_32, c_33, c_34, c_35, c_36, c_37, c_38, c_39, c_40, c_41, c_42, c_43, c_44, c_45, c_46, c_47,
    c_48, c_49, c_50, c_51, c_52, c_53, c_54, c_55, c_56, c_57, c_58, c_59, c_60, c_61, c_62, c_63,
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
};

KM_INLINE uint32_t fact(uint32_t cb, BufferFact which) { return KM_CALL(buffer_fact, cb, which); }

/// Through a pointer, so that the compiler objects only when a constant is really needed.
constexpr uint32_t entry(const uint32_t* facts, uint32_t cb) { return facts[cb]; }

KM_INLINE constexpr uint32_t shape(uint32_t cb) {
    if (__builtin_is_constant_evaluated()) {
        return entry(km_program_facts, cb);
    }
    return KM_CALL(buffer_shape, cb);
}

/// A byte of each buffer's entry in `km_program_facts`.
struct Shape {
    uint32_t shift;
    KM_INLINE constexpr uint8_t operator[](uint32_t cb) const { return shape(cb) >> shift; }
};

/// The L1 address of a page, counted from the buffer's front.
KM_INLINE uint32_t get_tile_address(uint32_t cb, uint32_t tile) {
    return fact(cb, kReadPointer) + tile * fact(cb, kPageBytes);
}

/// Element `index` of such a page, taken as an array of T.
template <typename T = uint32_t>
KM_INLINE T read_tile_value(uint32_t cb, uint32_t tile, uint32_t index) {
    const auto* value =
        reinterpret_cast<const T*>(km_context.l1 + get_tile_address(cb, tile)) + index;
    KM_CALL(access, bits(value), sizeof(T), 0);
    return *value;
}

/// Never defined. Shipped kernels store to a pointer in branches that constants rule out.
void the_emulator_lacks_stores_to_fifo_rd_ptr_and_fifo_wr_ptr();

/// A buffer's read or write pointer. Only the buffer's own calls can move it.
struct Pointer {
    uint8_t cb, shift, which;
    Pointer() = default;
    Pointer(const Pointer&) = delete;  // a copy would go on moving
    KM_INLINE void operator=(uint32_t) const {
        the_emulator_lacks_stores_to_fifo_rd_ptr_and_fifo_wr_ptr();
    }
    KM_INLINE void operator=(const Pointer&) const { *this = 0; }
    KM_INLINE operator uint32_t() const { return fact(cb, BufferFact(which)) >> shift; }
};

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

/// Formats and tile heights by buffer. An index with no buffer has the format `Invalid`.
constexpr km::emulator::Shape unpack_src_format{0}, pack_dst_format{0};
constexpr km::emulator::Shape unpack_tile_r_dim{8}, pack_tile_r_dim{8};

/// Every tile has 32 columns.
constexpr struct {
    KM_INLINE constexpr uint8_t operator[](uint32_t) const { return 32; }
} unpack_tile_c_dim, pack_tile_c_dim;

KM_INLINE constexpr DataFormat get_dataformat(uint32_t cb) {
    return DataFormat(unpack_src_format[cb]);
}

KM_INLINE constexpr uint32_t get_tile_hw(uint32_t cb) { return unpack_tile_r_dim[cb] * 32; }

KM_INLINE constexpr uint32_t get_tile_num_faces(uint32_t cb) {
    return unpack_tile_r_dim[cb] > 16 ? 4 : 2;
}

/// The bytes of one tile in the buffer's format.
KM_INLINE constexpr int32_t get_tile_size(uint32_t cb) { return km::emulator::shape(cb) >> 16; }

/// Compute counts a buffer's sizes and addresses in units of 16 bytes.
#ifdef COMPILE_FOR_TRISC
constexpr uint32_t cb_addr_shift = 4;
#else
constexpr uint32_t cb_addr_shift = 0;
#endif

struct LocalCBInterface {
    uint32_t fifo_size, fifo_limit, fifo_page_size, fifo_num_pages;
    km::emulator::Pointer fifo_rd_ptr, fifo_wr_ptr;
};

/// A buffer's state, to be read only.
template <typename = void>
KM_RUNTIME const LocalCBInterface& get_local_cb_interface(uint32_t cb) {
    using namespace km::emulator;
    static LocalCBInterface all[64];
    LocalCBInterface& own = all[cb % 64];
    own.fifo_num_pages = fact(cb, kPages);
    own.fifo_page_size = fact(cb, kPageBytes) >> cb_addr_shift;
    own.fifo_size = own.fifo_num_pages * own.fifo_page_size;
    own.fifo_limit = (fact(cb, kBase) >> cb_addr_shift) + own.fifo_size;
    own.fifo_rd_ptr.cb = own.fifo_wr_ptr.cb = cb;
    own.fifo_rd_ptr.shift = own.fifo_wr_ptr.shift = cb_addr_shift;
    own.fifo_rd_ptr.which = kReadPointer, own.fifo_wr_ptr.which = kWritePointer;
    return own;
}
