// What the compute headers share.
#pragma once

#ifndef COMPILE_FOR_TRISC
#error "this header is for the compute kernel; a reader or a writer cannot compute on tiles"
#endif

#include "ckernel.h"

using namespace ckernel;

// A card builds a compute kernel three times, and each of these keeps its code for one processor.
// The emulator runs all three as one.
#define UNPACK(...) __VA_ARGS__
#define MATH(...) __VA_ARGS__
#define PACK(...) __VA_ARGS__

#define UCK_CHLKC_UNPACK
#define UCK_CHLKC_MATH
#define UCK_CHLKC_PACK

#define MATH_FIDELITY static_cast<MathFidelity>(km_program_facts[64])

namespace km::emulator {

/// Kinds of operation of the matrix unit. `Operation` in the worker adds two bytes of detail.
enum Operation : uint32_t {
    kAdd,
    kSub,
    kMul,
    kMatmul,
    kCopy,
    kTranspose,
    kRepeat,
    kReduce,
    kTilize,
    kNothing,
};

template <typename First, typename Second = uint32_t>
KM_INLINE constexpr uint32_t operation(Operation kind, First first, Second second = 0) {
    return kind | static_cast<uint32_t>(first) << 8 | static_cast<uint32_t>(second) << 16;
}

KM_INLINE constexpr Operation kind(EltwiseBinaryType type) {
    return type == EltwiseBinaryType::ELWADD   ? kAdd
           : type == EltwiseBinaryType::ELWSUB ? kSub
                                               : kMul;
}

/// The places that hold a format.
enum : uint32_t { kSourceA, kSourceB, kPacker };

/// Stands for the old buffer of a format switch that names none.
constexpr uint32_t kNoBuffer = ~0u;

/// The packer's settings, and the values of its layout and of its edge mask.
enum : uint32_t { kLayout, kAccumulate, kRelu, kEdgeOfInit, kEdge };
enum : uint32_t { kTiles, kTilized, kRows, kNoEdge };

/// A tile of a buffer, counted from its front.
KM_INLINE uint64_t tile(uint32_t cb, uint32_t index) { return uint64_t{index} << 32 | cb; }

}  // namespace km::emulator
