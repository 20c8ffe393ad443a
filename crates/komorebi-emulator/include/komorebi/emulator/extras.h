// Two functions of tt-metal's API that the emulator has in a form of its own, and `cuda` lacks.
#pragma once

#include "komorebi/api/kernel.h"

namespace km::emulator {

/// Never defined: a name that reaches it fails to compile.
uint32_t the_program_gives_no_compile_argument_of_this_name();

/// A buffer's read or write pointer. A store moves it, and leaves the count of pages as it is. It
/// may pass through values that are none of the buffer's pages, but to use it there is an error.
struct Pointer {
    uint8_t cb, shift, which;
    mutable bool astray;
    mutable uint32_t stored;
    Pointer() = default;
    Pointer(const Pointer&) = delete;  // a copy would go on moving
    KM_RUNTIME void operator=(uint32_t value) const {
        stored = value;
        astray = !KM_CALL(move_pointer, cb, which == kWritePointer, value << shift);
    }
    KM_INLINE void operator=(const Pointer& other) const { *this = uint32_t(other); }
    KM_INLINE void operator+=(uint32_t step) const { *this = *this + step; }
    KM_INLINE void operator-=(uint32_t step) const { *this = *this - step; }
    KM_RUNTIME operator uint32_t() const {
        return astray ? stored : buffer_field(cb, BufferField(which)) >> shift;
    }
};

}  // namespace km::emulator

struct LocalCBInterface {
    uint32_t fifo_size, fifo_limit, fifo_page_size, fifo_num_pages;
    km::emulator::Pointer fifo_rd_ptr, fifo_wr_ptr;
};

/// A buffer's state, of which only the pointers can be changed.
template <typename = void>
KM_RUNTIME const LocalCBInterface& get_local_cb_interface(uint32_t cb) {
    using namespace km::emulator;
    static LocalCBInterface all[64];
    LocalCBInterface& own = all[cb % 64];
    own.fifo_num_pages = buffer_field(cb, kPages);
    own.fifo_page_size = buffer_field(cb, kPageBytes) >> cb_addr_shift;
    own.fifo_size = own.fifo_num_pages * own.fifo_page_size;
    own.fifo_limit = (buffer_field(cb, kBase) >> cb_addr_shift) + own.fifo_size;
    own.fifo_rd_ptr.cb = own.fifo_wr_ptr.cb = cb;
    own.fifo_rd_ptr.shift = own.fifo_wr_ptr.shift = cb_addr_shift;
    own.fifo_rd_ptr.which = kReadPointer, own.fifo_wr_ptr.which = kWritePointer;
    return own;
}

/// A compile argument by its name, which is a string literal.
#define KM_NAME(kind, key, value) KM_IF_##kind(if (__builtin_strcmp(name, #key) == 0) return value;)
#define KM_IF_compile(...) __VA_ARGS__
#define KM_IF_word(...)
#define KM_IF_buffer(...)
#define KM_IF_semaphore(...)
#define KM_IF_tensor(...)
#define KM_IF_tensors(...)
__attribute__((always_inline)) constexpr uint32_t get_named_compile_time_arg_val(const char* name) {
#ifdef KM_NAMES
    KM_NAMES
#endif
    return name ? km::emulator::the_program_gives_no_compile_argument_of_this_name() : 0;
}
#undef KM_NAME
