// Contracting a block of elements in a GPU's shared memory: with `mma.m8n8k4` in f64, or with plain
// FMA. The fourth and fifth compile arguments are the stages of the ring, and whether to use `mma`.
//
// A team is the warps that work on one block: one, or all four.
#pragma once

#include "common/elements.hpp"
#include "common/gpu.hpp"

namespace ops::gpu {

constexpr uint32_t kStages = get_compile_time_arg_val(3);
constexpr bool kOnTensorCores = get_compile_time_arg_val(4) != 0;
constexpr uint32_t kBlockBytes = kBlock * sizeof(Real);
constexpr uint32_t kTables = 1;  // a buffer that is never pushed or popped

/// This thread's number in a team of `Warps`.
template <uint32_t Warps>
KM_INLINE uint32_t in_team() {
    return thread() % (32 * Warps);
}

/// The global address of a block of a field.
template <km::Use kUse>
KM_INLINE uint64_t block_of(const km::TensorArg<kUse>& field, uint32_t block) {
    const uint32_t in_page = field.page_size / kBlockBytes;
    return address_of(field, block / in_page) + block % in_page * kBlockBytes;
}

/// Starts a team's copy of a block to L1.
template <uint32_t Warps>
KM_INLINE void start_block(uint32_t to, uint64_t from) {
#pragma unroll 4
    for (uint32_t next = in_team<Warps>() * kChunk; next < kBlockBytes;
         next += Warps * kWarpChunks) {
        start_copy(to + next, from + next);
    }
}

/// Stores zeros in the padding of the block at `to`.
template <uint32_t Warps>
KM_INLINE void clear_padding(uint64_t to) {
    if (const uint32_t point = kUsed + in_team<Warps>(); point < kBlock) {
        store(to + point * sizeof(Real), Real());
    }
}

/// Copies a tensor's one page to the buffer for tables. The whole core calls it.
KM_INLINE const Real* load_tables(const km::In& tables) {
    Real* const to = at<Real>(buffer_layout(kTables).base);
    for (uint32_t point = thread(); point < tables.page_size / sizeof(Real);
         point += kComputeThreads) {
        to[point] = load<Real>(address_of(tables, 0) + point * sizeof(Real));
    }
    meet();
    return to;
}

/// `sums` (8 x 8) += `a` (8 x 4) `b` (4 x 8). The whole warp calls it.
KM_INLINE void mma(double (&sums)[2], double a, double b) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(sums[0]), "+d"(sums[1])
                 : "d"(a), "d"(b));
}

/// A warp takes eight lines along the axis at a time, which it pads with zeros to eight points as
/// it loads them. Each line has sums of its own, so a NaN stays in its element.
template <uint32_t Axis, uint32_t Warps, class Put>
KM_INLINE void along_on_tensor_cores(const Real* table, const Real* u, Put put) {
    constexpr uint32_t kLines = kInBlock * kPlane, kSteps = (kLx + 3) / 4, kAlong = kStep<Axis>;
    const auto start = [](uint32_t line)
                           KM_LAMBDA { return line / kAlong * (kAlong * kLx) + line % kAlong; };
    // A lane has the same entries of D as mma's A and, transposed, as its B.
    double d[kSteps];
#pragma unroll
    for (uint32_t step = 0; step < kSteps; step++) {
        const uint32_t l = 4 * step + member();
        d[step] = l < kLx ? table[l * kTableRow + group()] : 0;
    }
#pragma unroll 2
    for (uint32_t first = warp() % Warps * 8; first < kLines; first += Warps * 8) {
        const Real* const line = u + start(min(first + group(), kLines - 1));
        double sums[2] = {};
#pragma unroll
        for (uint32_t step = 0; step < kSteps; step++) {
            const uint32_t l = 4 * step + member();
            const double point = line[min(l, kLx - 1) * kAlong], kept = l < kLx ? point : 0;
            sync_warp();
            // Either way a lane's two results are neighbours in memory.
            Axis == 0 ? mma(sums, kept, d[step]) : mma(sums, d[step], kept);
        }
#pragma unroll
        for (uint32_t which = 0; which < 2; which++) {
            const uint32_t column = 2 * member() + which;
            const uint32_t of = first + (Axis == 0 ? group() : column);
            if (const uint32_t index = Axis == 0 ? column : group(); of < kLines && index < kLx) {
                put(start(of) + index * kAlong, Real(sums[which]));
            }
        }
    }
}

template <uint32_t Axis, uint32_t Warps, class Put>
KM_INLINE void along_with_fma(const Real* table, const Real* u, Put put) {
#pragma unroll 2
    for (uint32_t point = in_team<Warps>(); point < kUsed; point += 32 * Warps) {
        const uint32_t index = point / kStep<Axis> % kLx;
        const Real* const line = u + (point - index * kStep<Axis>);
        Real sum = 0;
#pragma unroll
        for (uint32_t l = 0; l < kLx; l++) {
            sum = fma(table[l * kTableRow + index], line[l * kStep<Axis>], sum);
        }
        put(point, sum);
    }
}

/// A team contracts the block `u` along an axis. For each point of the result, one of its threads
/// calls `put(point, value)`.
template <uint32_t Axis, uint32_t Warps, class Put>
KM_INLINE void along(const Real* table, const Real* u, Put put) {
    if constexpr (kOnTensorCores) {
        along_on_tensor_cores<Axis, Warps>(table, u, put);
    } else {
        along_with_fma<Axis, Warps>(table, u, put);
    }
}

}  // namespace ops::gpu
