// The compile arguments are the tiles of a panel, the blocks of 8 tokens, and the stages of the
// ring.
// Not for a Tensix: it runs only on a GPU.
#include "common/gpu.hpp"
#include "handlers.h"

using namespace ops::gpu;

constexpr uint32_t kWidth = get_compile_time_arg_val(0);
constexpr uint32_t kEights = get_compile_time_arg_val(1);
constexpr uint32_t kStages = get_compile_time_arg_val(2);

constexpr uint32_t kBlocks = 2 * kWidth;  // of 16 outputs
/// A lane's chunks for one tile of k: two of W for each block, and then one of X for each 8 tokens.
constexpr uint32_t kStageChunks = 2 * kBlocks + kEights;
constexpr uint32_t kWarpBytes = kStages * kStageChunks * kWarpChunks;
/// A lane's sums are a chunk for each block and 8 tokens. They overwrite the ring at the end.
constexpr uint32_t kSumChunks = kBlocks * kEights;
static_assert(kSumChunks <= kStages * kStageChunks);

/// The L1 address of this lane's chunk number `chunk` from `first`.
KM_INLINE uint32_t own(uint32_t first, uint32_t chunk) {
    return first + chunk * kWarpChunks + lane() * kChunk;
}

/// Sums this warp's tiles of k, and leaves the sums at the start of its ring.
KM_INLINE void multiply(const ProgramArgs& p, uint64_t x, uint64_t w, uint32_t panel,
                        km::Partition k) {
    const uint32_t ring = buffer_layout(kRing).base + warp() * kWarpBytes;
    const uint32_t k_tiles = (p.k + 31) / 32, last_tile = (p.n - 1) / 32;
    const auto fetch = [&](uint32_t step, uint32_t slot) KM_LAMBDA {
        const uint32_t tile = k.start + step, first = slot * kStageChunks;
#pragma unroll
        for (uint32_t chunk = 0; chunk < 2 * kBlocks; chunk++) {
            const uint32_t column = min(panel * kWidth + chunk / 4, last_tile);
            const uint32_t stored =
                (column / p.strip * k_tiles + tile) * p.strip + column % p.strip;
            start_copy(ring + (first + chunk) * kWarpChunks + swizzled(lane()),
                       w + own(stored * kTileBytes, chunk % 4));
        }
        // X's padding may hold anything, and is not read. Each 8 columns of 8 tokens are stored
        // together, as one matrix of an `ldmatrix`.
        const uint32_t column = 8 * member(), left = p.k - 32 * tile;
        const uint32_t bytes = 2 * min(left - min(left, column), 8u);
#pragma unroll
        for (uint32_t eight = 0; eight < kEights; eight++) {
            const uint32_t token = 8 * eight + group(), row = min(token, p.height - 1);
            const uint32_t chunks = ring + (first + 2 * kBlocks + eight) * kWarpChunks;
            start_short_copy(chunks + (column + group()) * kChunk,
                             x + 2 * (tile * 32 * p.height + in_tile(p.height, row, column)),
                             token == row ? bytes : 0);
        }
    };
    float sums[kBlocks][kEights][4] = {};
    const auto use = [&](uint32_t, uint32_t slot) KM_LAMBDA {
        const uint32_t first = slot * kStageChunks;
        uint32_t tokens[kEights][4], weights[4];
#pragma unroll
        for (uint32_t eight = 0; eight < kEights; eight++) {
            load_matrices<false>(tokens[eight], own(ring, first + 2 * kBlocks + eight));
        }
#pragma unroll
        for (uint32_t half = 0; half < 2; half++) {
#pragma unroll
            for (uint32_t block = 0; block < kBlocks; block++) {
                load_half<false>(weights, ring + first * kWarpChunks, block, half);
#pragma unroll
                for (uint32_t eight = 0; eight < kEights; eight++) {
                    const uint32_t* b = tokens[eight] + 2 * half;
                    mma_bf16(sums[block][eight], weights, b[0], b[1]);
                }
            }
        }
    };
    pipeline<kStages>(
        k.len, fetch, []() KM_LAMBDA { sync_warp(); }, use);
#pragma unroll
    for (uint32_t chunk = 0; chunk < kSumChunks; chunk++) {
        const float* four = sums[chunk / kEights][chunk % kEights];
        *at<float4>(own(ring, chunk)) = {four[0], four[1], four[2], four[3]};
    }
}

/// Adds one chunk of each of `count` parts, in their order.
KM_INLINE void add_parts(float4& sum, uint32_t first, uint32_t step, uint32_t count) {
    for (uint32_t part = 0; part < count; part++) {
        const float4 next = *at<float4>(first + part * step);
        sum = {sum.x + next.x, sum.y + next.y, sum.z + next.z, sum.w + next.w};
    }
}

KM_INLINE void put(const ProgramArgs& p, uint64_t y, uint64_t bias, uint32_t token, uint32_t output,
                   float sum) {
    if (token >= p.height || output / 32 > (p.n - 1) / 32) {
        return;
    }
    if (p.adds_bias) {
        sum += load<float>(bias + 4 * (output / 32 * 1024 + in_tile(32, 0, output % 32)));
    }
    const uint32_t place = output / 32 * 32 * p.height + in_tile(p.height, token, output % 32);
    if (p.output_bytes == 4) {
        store(y + 4 * place, sum);
    } else {
        store(y + 2 * place, static_cast<uint16_t>(bf16_pair(sum, 0)));
    }
}

/// Adds up a panel's parts, for the leader or for Y. Returns false if a wait gave up.
KM_INLINE bool finish(const km::Compute& compute, const ProgramArgs& p, const km_command_t& command,
                      uint32_t panel, uint32_t rank) {
    const bool sends = rank > 0, receives = rank == 0 && p.split > 1;
    if ((sends && !compute.reserve_back(kSums, 1)) ||
        (receives && !km::take(compute, p.arrivals()))) {
        return false;
    }
    const uint64_t y = settings().dram + command.a2, bias = settings().dram + command.a3;
    for (uint32_t chunk = warp(); chunk < kSumChunks; chunk += kComputeWarps) {
        float4 sum = {};
        add_parts(sum, own(buffer_layout(kRing).base, chunk), kWarpBytes, kComputeWarps);
        if (sends) {
            *at<float4>(own(back_address(kSums), chunk)) = sum;
            continue;
        } else if (receives) {
            add_parts(sum, own(front_address(kArrivals), chunk), kSumChunks * kWarpChunks,
                      p.split - 1);
        }
        const uint32_t output = 16 * (panel * kBlocks + chunk / kEights) + group();
        const uint32_t token = 8 * (chunk % kEights) + 2 * member();
        put(p, y, bias, token, output, sum.x), put(p, y, bias, token + 1, output, sum.y);
        put(p, y, bias, token, output + 8, sum.z), put(p, y, bias, token + 1, output + 8, sum.w);
    }
    if (sends) {
        cb_push_back(kSums, 1);
    } else if (receives) {
        km::untake(p.arrivals());
    }
    return true;
}

void kernel_main() {
    km::Compute compute;
    const ProgramArgs p(compute);
    serve(compute, kHandlerMatmul, [&](const km_command_t& command) KM_LAMBDA {
        if (!p.has_all_cores(command)) {
            return;
        }
        const uint32_t rank = p.ranks(command, compute.me()).rank;
        const km::Partition k =
            km::partition((p.k + 31) / 32, rank * kComputeWarps + warp(), p.split * kComputeWarps);
        for (uint32_t panel = p.first_panel(command, compute.me()); panel < p.panels;
             panel += km::count(command) / p.split) {
            multiply(p, settings().dram + command.a0, settings().dram + command.a1, panel, k);
            meet();
            if (!finish(compute, p, command, panel, rank)) {
                return;
            }
            meet();
        }
    });
}
