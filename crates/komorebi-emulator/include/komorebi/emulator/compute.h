// What the compute headers share.
#pragma once

#ifndef COMPILE_FOR_TRISC
#error "this header is for the compute kernel; a reader or a writer cannot compute on tiles"
#endif

#include "komorebi/emulator/buffers.h"

namespace ckernel {}
using namespace ckernel;

// A card builds a compute kernel three times, and each of these keeps its code for one processor.
// The emulator runs all three as one.
#define UNPACK(...) __VA_ARGS__
#define MATH(...) __VA_ARGS__
#define PACK(...) __VA_ARGS__

namespace km::emulator {

enum Operation : uint32_t { kAdd, kSub, kMul, kMatmul, kCopy, kVector };

/// A tile of a buffer, counted from its front.
KM_INLINE uint64_t tile(uint32_t cb, uint32_t index) { return uint64_t{index} << 32 | cb; }

/// The init of an operation on the vector unit.
KM_INLINE void vector_init() { KM_CALL(configure, kVector, 0, 0, false); }

}  // namespace km::emulator
