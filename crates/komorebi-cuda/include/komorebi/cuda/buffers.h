// Circular buffers, for movers and compute alike.
//
// Each compute warp has its own counters and pointers. A page is filled once all four have pushed
// it, and free once all four have popped it.
#pragma once

#include "komorebi/cuda/kernel.h"
#ifdef COMPILE_FOR_TRISC
#include "komorebi/cuda/registers.h"
#endif

namespace km::cuda {

/// A buffer's format and, above that, its tiles' rows and bytes. KM_SHAPES lists the buffers.
KM_INLINE constexpr uint32_t shape([[maybe_unused]] uint32_t cb) {
#define KM_SHAPE(index, format, rows, bytes) cb == index ? format | rows << 8 | bytes << 16:
    return KM_SHAPES uint32_t(DataFormat::Invalid);
#undef KM_SHAPE
}

/// Whether any buffer has a format. Code for the others is left out.
constexpr bool in_use([[maybe_unused]] DataFormat wanted) {
#define KM_SHAPE(index, format, rows, bytes) format == uint32_t(wanted) ||
    return KM_SHAPES false;
#undef KM_SHAPE
}

KM_INLINE volatile Buffer& buffer(uint32_t cb) {
    if (shape(cb) == uint32_t(DataFormat::Invalid)) {
        fault(kNoBuffer, cb);
    }
    return core().buffers[cb];
}

/// The same buffer, for its address and size, which never change.
KM_INLINE const Buffer& buffer_layout(uint32_t cb) { return const_cast<Buffer&>(buffer(cb)); }

#ifdef COMPILE_FOR_TRISC

KM_INLINE uint32_t warp_value(const volatile PerWarp& words) { return words.of[warp()]; }

/// Call converge() before this, so that every lane has read the old value, and again after it.
KM_INLINE void set_warp_value(volatile PerWarp& words, uint32_t value) {
    if (lane() == 0) {
        words.of[warp()] = value;
    }
}

#else

KM_INLINE uint32_t warp_value(const volatile PerWarp& words) { return words.of[0]; }

KM_INLINE void set_warp_value(volatile PerWarp& words, uint32_t value) {
    words.of[3] = value, words.of[2] = value, words.of[1] = value, words.of[0] = value;
}

KM_INLINE void converge() {}

#endif

/// The L1 addresses of the first filled page, and of the first free one.
KM_INLINE uint32_t front_address(uint32_t cb) { return warp_value(buffer(cb).front); }
KM_INLINE uint32_t back_address(uint32_t cb) { return warp_value(buffer(cb).back); }

/// Checks that `bytes` bytes of page `page` from `first` are in the buffer, and finds them.
KM_INLINE uint32_t page_address(uint32_t cb, uint32_t first, uint32_t page, uint32_t bytes) {
    const uint64_t address = first + uint64_t{page} * buffer_layout(cb).page_bytes;
    if (address + bytes > buffer_layout(cb).end) {
        fault(kOffTheBuffer, cb, page);
    }
    return address;
}

KM_INLINE bool pages_filled(uint32_t cb, uint32_t pages) {
    const uint32_t popped = warp_value(buffer(cb).popped);
    return pages <= buffer_layout(cb).pages && all_reach(buffer(cb).pushed, popped + pages);
}

KM_INLINE bool pages_free(uint32_t cb, uint32_t pages) {
    const uint32_t pushed = warp_value(buffer(cb).pushed), room = buffer_layout(cb).pages;
    return pages <= room && all_reach(buffer(cb).popped, pushed + pages - room);
}

/// Moves a pointer on, and then tells the other side.
KM_INLINE void advance(uint32_t cb, volatile PerWarp& pointer, volatile PerWarp& count,
                       uint32_t pages) {
    const uint32_t address = page_address(cb, warp_value(pointer), pages, 0),
                   total = warp_value(count) + pages;
    converge();
    set_warp_value(pointer, address == buffer_layout(cb).end ? buffer_layout(cb).base : address);
    fence_core();
    set_warp_value(count, total);
    converge();
}

}  // namespace km::cuda
