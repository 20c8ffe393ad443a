// The compile arguments are the tiles of a panel, the blocks of 8 tokens, and the stages of the
// ring.
// Not for a Tensix: it runs only on a GPU.
#include "common/gpu.hpp"
#include "share.hpp"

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
KM_INLINE void multiply(const MatmulArgs& p, uint32_t panel, km::Partition k) {
    const uint32_t ring = buffer_layout(kRing).base + warp() * kWarpBytes;
    const uint32_t k_tiles = (p.k + 31) / 32, last_tile = (p.n - 1) / 32;
    const uint32_t first_page = panel / p.across * k_tiles,
                   first_column = panel % p.across * kWidth;
    const uint64_t w = address_of(p.w, 0);
    const auto fetch = [&](uint32_t step, uint32_t slot) KM_LAMBDA {
        const uint32_t tile = k.start + step, first = slot * kStageChunks;
#pragma unroll
        for (uint32_t chunk = 0; chunk < 2 * kBlocks; chunk++) {
            const uint32_t column = min(first_column + chunk / 4, last_tile);
            const uint32_t stored =
                (column / p.strip * k_tiles + tile) * p.strip + column % p.strip;
            start_copy(ring + (first + chunk) * kWarpChunks + swizzled(lane()),
                       w + own(stored * kTileBytes, chunk % 4));
        }
        // X's padding may hold anything, and is not read. Each 8 columns of 8 tokens are stored
        // together, as one matrix of an `ldmatrix`.
        const uint32_t column = 8 * member(), left = p.k - 32 * tile;
        const uint32_t bytes = 2 * min(left - min(left, column), 8u);
        const uint64_t x = address_of(p.x, first_page + tile);
#pragma unroll
        for (uint32_t eight = 0; eight < kEights; eight++) {
            const uint32_t token = 8 * eight + group(), row = min(token, p.height - 1);
            const uint32_t chunks = ring + (first + 2 * kBlocks + eight) * kWarpChunks;
            start_short_copy(chunks + (column + group()) * kChunk,
                             x + 2 * in_tile(p.height, row, column), token == row ? bytes : 0);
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

/// Stores one output of a token in row `row` of Y's tiles.
KM_INLINE void put(const MatmulArgs& p, uint32_t row, uint32_t token, uint32_t output, float sum) {
    const uint32_t tile = output / 32, tiles = (p.n + 31) / 32;
    if (token >= p.height || tile >= tiles) {
        return;
    }
    if (p.adds_bias) {
        sum += load<float>(address_of(p.bias, tile) + 4 * in_tile(32, 0, output % 32));
    }
    const uint64_t y = address_of(p.y, row * tiles + tile);
    const uint32_t place = in_tile(p.height, token, output % 32);
    if (p.output_bytes == 4) {
        store(y + 4 * place, sum);
    } else {
        store(y + 2 * place, static_cast<uint16_t>(bf16_pair(sum, 0)));
    }
}

/// Adds up a panel's parts, for the leader or for Y. Returns false if a wait gave up.
KM_INLINE bool finish(const km::Compute& compute, const MatmulArgs& p, const Share& share,
                      uint32_t panel) {
    const bool sends = share.ranks.rank > 0, receives = !sends && share.exchanges;
    if ((sends && !compute.reserve_back(kSums, 1)) ||
        (receives && !km::take(compute, share.arrivals))) {
        return false;
    }
    const uint32_t row = panel / p.across, first_block = panel % p.across * kBlocks;
    for (uint32_t chunk = warp(); chunk < kSumChunks; chunk += kComputeWarps) {
        float4 sum = {};
        add_parts(sum, own(buffer_layout(kRing).base, chunk), kWarpBytes, kComputeWarps);
        if (sends) {
            *at<float4>(own(back_address(kSums), chunk)) = sum;
            continue;
        } else if (receives) {
            add_parts(sum, own(front_address(kArrivals), chunk), kSumChunks * kWarpChunks,
                      share.ranks.size - 1);
        }
        const uint32_t output = 16 * (first_block + chunk / kEights) + group();
        const uint32_t token = 8 * (chunk % kEights) + 2 * member();
        put(p, row, token, output, sum.x), put(p, row, token + 1, output, sum.y);
        put(p, row, token, output + 8, sum.z), put(p, row, token + 1, output + 8, sum.w);
    }
    if (sends) {
        cb_push_back(kSums, 1);
    } else if (receives) {
        km::untake(share.arrivals);
    }
    return true;
}

void kernel_main() {
    km::Compute compute;
    serve(compute, kHandlerMatmul, [&](const km_command_t& command) KM_LAMBDA {
        const auto p = compute.arguments<MatmulArgs>(command);
        const Share share = share_of(p, command, compute.me());
        const km::Partition k =
            km::partition((p.k + 31) / 32, share.ranks.rank * kComputeWarps + warp(),
                          share.ranks.size * kComputeWarps);
        for (uint32_t panel = share.first_panel; panel < p.panels; panel += share.panel_step) {
            multiply(p, panel, k);
            meet();
            if (!finish(compute, p, share, panel)) {
                return;
            }
            meet();
        }
    });
}
