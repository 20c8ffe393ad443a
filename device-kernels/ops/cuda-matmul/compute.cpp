// The compile arguments are a panel's rows and columns of tiles, a stage's tiles along k, the
// stages of the ring, and whether A and B are stored transposed.
// Not for a Tensix: it runs only on a GPU.
#include "common/gpu.hpp"
#include "handlers.h"

using namespace ops::gpu;

constexpr uint32_t kRows = get_compile_time_arg_val(0), kColumns = get_compile_time_arg_val(1);
constexpr uint32_t kStep = get_compile_time_arg_val(2), kStages = get_compile_time_arg_val(3);
constexpr bool kTurnedA = get_compile_time_arg_val(4), kTurnedB = get_compile_time_arg_val(5);

/// For each tile of k, a stage has the panel's tiles of A and then those of B.
constexpr uint32_t kLayerBytes = (kRows + kColumns) * kTileBytes;
/// Panels that are worked on together lie in a band of this many rows, and share their reads in L2.
constexpr uint32_t kBand = 8;

/// A warp has half of the panel's rows and columns, so a 16 x 16 face for each of the panel's
/// tiles.
using Sums = float[kRows][kColumns][8];

/// The panel's `Count` rows of A or columns of B, of which this thread copies a part of one.
/// `KAcross`: k runs along the rows of a stored tile.
template <uint32_t Count, bool KAcross>
struct Lines {
    static constexpr uint32_t kThreads = kComputeThreads / Count;

    /// The address of its line's next tile, and the bytes to the one after, if the operand's tiles
    /// were all neighbours.
    uint32_t next, step;

    /// The line starts at tile `first` of the operand, and goes on `pitch` tiles at a time.
    KM_INLINE Lines(const km::In& operand, uint32_t first, uint32_t pitch)
        : next(start_of(operand) + first * kTileBytes), step(pitch * kTileBytes) {}

    KM_INLINE static uint32_t start_of(const km::In& operand) {
        return operand.base + operand.first * operand.page_size;
    }

    KM_INLINE static uint32_t line() { return thread() / kThreads; }

    /// Copies the next tile of each line, of an operand that has no gaps.
    KM_INLINE void fetch(uint32_t to) {
        const uint32_t own = thread() % kThreads;
        const uint64_t from = settings().dram + next + own * kChunk;
        to += line() * kTileBytes + swizzled(own);
#pragma unroll
        for (uint32_t i = 0; i < Count; i++) {
            start_copy(to + i * kThreads * kChunk, from + i * kThreads * kChunk);
        }
        next += step;
    }

    /// The same for a view with gaps, and near the end of k, of which `left` elements remain. All
    /// past them becomes zeros.
    KM_INLINE void fetch_with_care(const km::In& operand, uint32_t to, uint32_t left) {
        // The compiler would otherwise keep this rare case's terms in registers throughout.
        uint32_t me;
        asm volatile("mov.u32 %0, %%tid.x;" : "=r"(me));
        const uint64_t from = operand.run == 0
                                  ? settings().dram + next
                                  : address_of(operand, (next - start_of(operand)) / kTileBytes);
        const uint32_t own = me % kThreads;
        to += me / kThreads * kTileBytes;
        next += left > 32 ? step : 0;
#pragma unroll 1
        for (uint32_t chunk = own; chunk < kTileBytes / kChunk; chunk += kThreads) {
            const uint32_t row = chunk / 64 * 16 + chunk / 2 % 16;
            const uint32_t column = chunk / 32 % 2 * 16 + chunk % 2 * 8;
            const uint32_t kept = KAcross ? min(left - min(left, column), 8u) : row < left ? 8 : 0;
            start_short_copy(to + swizzled(chunk), from + chunk * kChunk, 2 * kept);
        }
    }
};

using Left = Lines<kRows, !kTurnedA>;
using Right = Lines<kColumns, kTurnedB>;

KM_INLINE void multiply(Sums& sums, const MatmulArgs& p, Left a, Right b) {
    const uint32_t depth = p.depth;
    const bool gaps = (p.a.run | p.b.run) != 0;
    const auto layer = [ring = buffer_layout(kRing).base](uint32_t slot, uint32_t tile)
                           KM_LAMBDA { return ring + (slot * kStep + tile) * kLayerBytes; };
    const auto fetch = [&](uint32_t stage, uint32_t slot) KM_LAMBDA {
        const uint32_t left = depth - stage * 32 * kStep;
        if (left >= 32 * kStep && !gaps) {
#pragma unroll
            for (uint32_t tile = 0; tile < kStep; tile++) {
                a.fetch(layer(slot, tile)), b.fetch(layer(slot, tile) + kRows * kTileBytes);
            }
            return;
        }
#pragma unroll 1
        for (uint32_t tile = 0; tile < kStep; tile++) {
            const uint32_t rest = left - min(left, 32 * tile);
            a.fetch_with_care(p.a, layer(slot, tile), rest);
            b.fetch_with_care(p.b, layer(slot, tile) + kRows * kTileBytes, rest);
        }
    };
    const auto use = [&](uint32_t, uint32_t slot) KM_LAMBDA {
#pragma unroll
        for (uint32_t half = 0; half < 2 * kStep; half++) {
            const uint32_t tiles = layer(slot, half / 2);
            const uint32_t lefts = tiles + warp() / 2 * (kRows / 2) * kTileBytes;
            const uint32_t rights = tiles + (kRows + warp() % 2 * (kColumns / 2)) * kTileBytes;
            uint32_t left[kRows][4], right[4];
#pragma unroll
            for (uint32_t row = 0; row < kRows; row++) {
                load_half<!kTurnedA>(left[row], lefts, row, half % 2);
            }
#pragma unroll
            for (uint32_t column = 0; column < kColumns; column++) {
                load_half<kTurnedB>(right, rights, column, half % 2);
#pragma unroll
                for (uint32_t row = 0; row < kRows; row++) {
                    mma_bf16(sums[row][column], left[row], right[0], right[2]);
                    mma_bf16(sums[row][column] + 4, left[row], right[1], right[3]);
                }
            }
        }
    };
    pipeline<kStages>((depth + 32 * kStep - 1) / (32 * kStep), fetch, []() KM_LAMBDA { meet(); },
                      use);
}

KM_INLINE float2 widened(uint32_t pair) {
    return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xFFFF0000)};
}

/// Scales this thread's part of face `face` of tile `page`, which is in column `column`, adds the
/// addend, and stores it in C.
KM_INLINE void put_face(const MatmulArgs& p, const float (&sums)[8], uint32_t page, uint32_t column,
                        uint32_t face) {
    const uint64_t tile = address_of(p.c, page);
    const uint64_t bias = address_of(p.addend, 0) + column * 4096;
    const float alpha = p.product_factor, beta = p.addend_factor;
    const bool wide = p.output_bytes == 4;
#pragma unroll
    for (uint32_t i = 0; i < 8; i += 2) {
        const uint32_t within = face * 256 + row_of(i) * 16 + column_of(i);
        const uint64_t to = tile + within * (wide ? 4 : 2);
        float2 pair = {alpha * sums[i], alpha * sums[i + 1]};
        if (p.adds) {
            const float2 old = p.adds_bias ? load<float2>(bias + within * 4)
                               : wide      ? load<float2>(to)
                                           : widened(load<uint32_t>(to));
            pair = {fmaf(beta, old.x, pair.x), fmaf(beta, old.y, pair.y)};
        }
        wide ? store(to, pair) : store(to, bf16_pair(pair.x, pair.y));
    }
}

/// The matrix of C that a panel is in, and its first tile there.
struct Corner {
    uint32_t batch, row, column;
};

KM_INLINE Corner corner_of(uint32_t panel, uint32_t down, uint32_t across) {
    const uint32_t within = panel % (down * across), band = within / (kBand * across) * kBand;
    const uint32_t rest = within - band * across, rows = min(kBand, down - band);
    return {panel / (down * across), (band + rest % rows) * kRows, rest / rows * kColumns};
}

/// A line past the edge repeats the last, and its sums are dropped.
KM_INLINE void sum_panel(Sums& sums, const MatmulArgs& p, Corner corner) {
    const uint32_t m = p.m, n = p.n, k = (p.depth + 31) / 32;
    const uint32_t row = min(corner.row + Left::line(), m - 1);
    const uint32_t column = min(corner.column + Right::line(), n - 1);
    // Tiles that are not packed are one strip, or if transposed strips of one tile.
    const uint32_t strip = p.strip != 0 ? p.strip : kTurnedB ? 1 : n;
    const uint32_t a = corner.batch * p.a_batch + (kTurnedA ? row : row * k);
    const uint32_t b = corner.batch * p.b_batch + column / strip * strip * k + column % strip;
    multiply(sums, p, Left(p.a, a, kTurnedA ? m : 1), Right(p.b, b, strip));
}

KM_INLINE void put_panel(const Sums& sums, const MatmulArgs& p, Corner corner) {
    const uint32_t m = p.m, n = p.n;
    unrolled<kRows * kColumns>([&](auto index) KM_LAMBDA {
        constexpr uint32_t down = index.value / kColumns, across = index.value % kColumns;
        const uint32_t row = corner.row + warp() / 2 * (kRows / 2) + down / 2;
        const uint32_t column = corner.column + warp() % 2 * (kColumns / 2) + across / 2;
        if (row < m && column < n) {
            put_face(p, sums[down][across], (corner.batch * m + row) * n + column, column,
                     down % 2 * 2 + across % 2);
        }
    });
}

void kernel_main() {
    km::Compute compute;
    serve(compute, kHandlerMatmul, [&](const km_command_t& command) KM_LAMBDA {
        // Each part copies the arguments afresh, so that the sums need not share the registers with
        // all of them.
        const auto args = [&]() KM_LAMBDA { return compute.arguments<MatmulArgs>(command); };
        const MatmulArgs p = args();
        const uint32_t down = (p.m + kRows - 1) / kRows, across = (p.n + kColumns - 1) / kColumns;
        const uint32_t panels = p.batches * down * across;
        for (uint32_t panel = compute.me() - km::first(command); panel < panels;
             panel += km::count(command)) {
            Sums sums = {};
            sum_panel(sums, args(), corner_of(panel, down, across));
            put_panel(sums, args(), corner_of(panel, down, across));
        }
    });
}
