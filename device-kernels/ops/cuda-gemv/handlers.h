// Y = X W^T + bias in bf16 for up to 32 tokens, on a GPU's `mma.m16n8k16`.
//
// W is the instruction's A, 16 outputs at a time, and X its B, 8 tokens at a time. W is the packed
// tensor itself, which `ldmatrix` transposes. Each warp has a ring of its own, so the warps need no
// barrier until their sums are complete.
//
// A panel is one or two tiles of Y. Its k is split over the four warps of `split` cores. A core
// adds up its warps' sums in their order, and then the leader adds the cores' in rank order.
//
// A command's arguments are the matmul's: X, W, Y and the bias.
#pragma once

#include "komorebi/device/km_reduce.hpp"

constexpr uint32_t kHandlerMatmul = 1;

constexpr uint32_t kArrivals = 4;  // a page is the sums of another rank
constexpr uint32_t kSums = 24;     // a page is this rank's sums

/// The program's arguments, in the order of `gpu::gemv_program` on the host.
struct ProgramArgs {
    uint32_t k, n;    // in elements
    uint32_t strip;   // the tiles of a page of W
    uint32_t height;  // the rows of a tile of X and of Y
    uint32_t adds_bias, output_bytes;
    uint32_t panels, split, cores;

    template <class Kernel>
    KM_INLINE explicit ProgramArgs(const Kernel& kernel) {
        uint32_t next = 0;
        const auto read = [&](auto&... words) KM_LAMBDA { ((words = kernel.arg(next++)), ...); };
        read(k, n, strip, height, adds_bias, output_bytes, panels, split, cores);
    }

    KM_INLINE km::Arrival arrivals() const { return {kArrivals, split - 1, 1}; }

    /// Whether the command runs on every core that this one exchanges data with.
    KM_INLINE bool has_all_cores(const km_command_t& command) const {
        return split == 1 || km::count(command) == cores;
    }

    /// The cores that share this one's panels.
    KM_INLINE km::Group ranks(const km_command_t& command, uint32_t me) const {
        const uint32_t rank = (me - km::first(command)) % split;
        return {me - rank, 1, split, rank};
    }

    KM_INLINE uint32_t first_panel(const km_command_t& command, uint32_t me) const {
        return (me - km::first(command)) / split;
    }

    /// Whether sums go to or from this core. It then has just one panel.
    KM_INLINE bool exchanges(const km_command_t& command, uint32_t me) const {
        return split > 1 && first_panel(command, me) < panels;
    }
};
