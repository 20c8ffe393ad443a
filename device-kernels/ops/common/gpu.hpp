// Helpers for the GPU kernels, none of which has run on a GPU.
//
// Their compute warps move their own operands: a mover has one item in flight at a time, and a
// GPU's memory needs tens of KiB from each SM. So each keeps a ring of stages in L1, which it fills
// with `cp.async` several stages ahead, and stores its results straight from its registers.
#pragma once

#include "komorebi/device/km_args.hpp"
#include "komorebi/device/km_worker.hpp"

namespace ops::gpu {

using namespace km::cuda;

constexpr uint32_t kRing = 0;  // a buffer that is never pushed or popped
constexpr uint32_t kChunk = 16, kWarpChunks = 32 * kChunk;
constexpr uint32_t kTileBytes = 2048;  // of bf16

/// The PTX manual's names for the two parts of a lane's number.
KM_INLINE uint32_t group() { return lane() / 4; }
KM_INLINE uint32_t member() { return lane() % 4; }

/// The number of an element within a tile of `height` rows.
KM_INLINE uint32_t in_tile(uint32_t height, uint32_t row, uint32_t column) {
    return ((row / 16 * 2 + column / 16) * min(height, 16u) + row % 16) * 16 + column % 16;
}

/// A chunk's swizzled offset in the ring. The two chunks of a face's row are swapped in every
/// second group of four rows, so that the eight rows of an `ldmatrix` are in different banks.
KM_INLINE uint32_t swizzled(uint32_t chunk) { return (chunk ^ (chunk >> 3 & 1)) * kChunk; }

/// Loads half `half` of k for 16 rows or columns of the swizzled tiles at `tiles`, as mma's A.
/// `face` is the index of those 16. `KAcross`: k runs along the rows of a stored tile.
template <bool KAcross>
KM_INLINE void load_half(uint32_t (&to)[4], uint32_t tiles, uint32_t face, uint32_t half) {
    // This lane gives a row of the quarter that becomes word `lane() / 8`.
    const uint32_t down = lane() / 8 % 2, along = lane() / 16;
    const uint32_t chunk = KAcross ? 16 * down + along : 16 * along + down;
    const uint32_t stored = KAcross ? 2 * (face % 2) + half : 2 * half + face % 2;
    load_matrices<!KAcross>(to, tiles + swizzled(chunk + lane() % 8 * 2) + face / 2 * kTileBytes +
                                    stored * kTileBytes / 4);
}

/// As start_copy(), but reads only the first `bytes` bytes, and makes the rest zeros.
KM_INLINE void start_short_copy(uint32_t to, uint64_t from, uint32_t bytes) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
                 "l"(from), "r"(bytes)
                 : "memory");
}

/// Commits this thread's copies since the last commit as one stage, which may be empty.
KM_INLINE void end_stage() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits for all of this thread's stages but the newest `Left`.
template <uint32_t Left>
KM_INLINE void finish_stages() {
    asm volatile("cp.async.wait_group %0;" ::"n"(Left) : "memory");
}

/// A software pipeline of `count` steps. `fetch(step, slot)` starts a step's copies, `Stages - 1`
/// steps before `use(step, slot)`. `share()` is the barrier of the threads that share a slot.
template <uint32_t Stages, class Fetch, class Share, class Use>
KM_INLINE void pipeline(uint32_t count, Fetch fetch, Share share, Use use) {
    static_assert(Stages >= 2);
    const auto start = [&](uint32_t step, uint32_t slot) KM_LAMBDA {
        if (step < count) {
            fetch(step, slot);
        }
        end_stage();
    };
#pragma unroll 1
    for (uint32_t step = 0; step < Stages - 1; step++) {
        start(step, step);
    }
#pragma unroll 1
    for (uint32_t step = 0, slot = 0, spent = Stages - 1; step < count; step++) {
        finish_stages<Stages - 2>();
        share();
        start(step + Stages - 1, spent);
        sync_warp();
        use(step, slot);
        spent = slot, slot = slot + 1 == Stages ? 0 : slot + 1;
    }
    share();
}

/// The global address of a page of a tensor.
template <km::Use kUse>
KM_INLINE uint64_t address_of(const km::TensorArg<kUse>& tensor, uint32_t page) {
    return settings().dram + (tensor.base + tensor.stored_page(page) * tensor.page_size);
}

/// Loads and stores of global memory that bypass this SM's cache.
template <class T>
KM_INLINE T load(uint64_t from) {
    return __ldcg(reinterpret_cast<const T*>(from));
}

template <class T>
KM_INLINE void store(uint64_t to, T value) {
    __stcg(reinterpret_cast<T*>(to), value);
}

/// Calls `body(command)` for one handler, ordered against other cores' commands before and after.
template <class Body>
KM_INLINE void serve(km::Compute& compute, uint32_t handler, Body body) {
    compute.run([&](const km_command_t& command) KM_LAMBDA {
        if (km::handler(command) == handler) {
            fence_gpu();
            body(command);
            fence_gpu();
        }
    });
}

}  // namespace ops::gpu
