// The terms in which the functions of `compute.def` call a target's primitives.
#pragma once

#ifndef COMPILE_FOR_TRISC
#error "this header is for the compute kernel; a reader or a writer cannot compute on tiles"
#endif

#include "ckernel.h"

using namespace ckernel;

namespace km::api {

/// What the matrix unit can be set up for. The emulator's worker has the numbers of these enums.
enum Operation {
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
    kTransposeRegister
};

/// The units that hold a format. The last two are the first two, with their tiles' height.
enum Unit { kSourceA, kSourceB, kPacker, kWholeSourceA, kWholeSourceB };

KM_INLINE constexpr Unit with_height(Unit source) { return Unit(source + kWholeSourceA); }

/// The old buffer of a format switch that names none.
constexpr uint32_t kNoBuffer = ~0u;

/// A mask makes the packer write zeros for all but the results of a reduction. Its value is a
/// `ReduceDim` or kNoMask. kMaskOfInit is the same setting, made by reduce_init(). kWidth is the
/// number of registers that each pack takes.
enum PackerSetting { kLayout, kAccumulate, kRelu, kMaskOfInit, kMask, kWidth };
enum PackerValue : uint32_t { kTiles, kTilized, kRows, kNoMask };

/// What can be done with a semaphore between compute's three processors.
enum SemaphoreAction { kSet, kPost, kTake, kAwait };

KM_INLINE constexpr Operation operation(EltwiseBinaryType type) {
    return type == EltwiseBinaryType::ELWADD   ? kAdd
           : type == EltwiseBinaryType::ELWSUB ? kSub
                                               : kMul;
}

KM_INLINE constexpr Operation operation(BroadcastType part) {
    return part == BroadcastType::NONE ? kCopy : kRepeat;
}

/// The matrix unit computes an average as a sum, whose scaler divides.
template <PoolType pool>
KM_INLINE constexpr PoolType matrix_pool() {
    static_assert(pool != PoolType::MIN, "the matrix unit has no minimum; use sfpu_reduce()");
    return pool == PoolType::MAX ? pool : PoolType::SUM;
}

/// Stops the kernel if its program lacks either buffer.
KM_INLINE void require_buffers(uint32_t cb0, uint32_t cb1) {
    target::buffer_pages(cb0), target::buffer_pages(cb1);
}

}  // namespace km::api
