// Starting another program on a core, once its three kernels have returned.
//
// The threads that ran them call these functions: all of compute's, and one for each mover. The
// other warps go on meanwhile, so a switch leaves their state as it is. The movers' queues are
// empty by then, since each ends with a full barrier.
#pragma once

#include "komorebi/cuda/hardware.h"

namespace km::cuda {

KM_INLINE Role own_role() {
    return warp() < kComputeWarps ? kCompute : warp() == kComputeWarps ? kReader : kWriter;
}

/// A barrier for the three kernels' threads, after which they see each other's stores. A thread
/// ends here if the launch does.
///
/// It polls, since a thread that waits at a hardware barrier cannot be told to leave.
KM_INLINE void meet_kernels() {
    // A mover counts twice, so that the sum for a meeting divides 2^32 and the counter may wrap.
    constexpr uint32_t kMeeting = kComputeWarps + 2 * 2;
    static_assert((kMeeting & (kMeeting - 1)) == 0);
    const bool computes = own_role() == kCompute;
    const uint32_t lanes = computes ? kAllLanes : 1;
    sync_warp(lanes);
    if (lane() == 0) {
        fence_core();
        const uint32_t meeting = fetch_add(core().arrivals, computes ? 1 : 2) / kMeeting;
        while (core().arrivals / kMeeting == meeting && !core().leave) {
            back_off();
        }
        fence_core();
    }
    sync_warp(lanes);
    if (__any_sync(lanes, core().leave)) {
        exit_thread();
    }
}

/// Sets the core up for the program that its writer has asked for. False if there is none.
KM_INLINE bool switch_program() {
    // A copy that a kernel has not waited for must not land in the next program's buffers.
    finish_copies();
    meet_kernels();
    const uint32_t count = core().next.patches;
    if (count == 0) {
        return false;
    }
    if (own_role() == kCompute) {
        const auto* patches = reinterpret_cast<const Patch*>(settings().table + core().next.offset);
#pragma unroll 1
        for (uint32_t index = thread(); index < count; index += 32 * kComputeWarps) {
            const Patch& patch = patches[index];
            store_chunk(at<uint4>(patch.address), load_chunk(patch.words));
        }
    }
    meet_kernels();
    // All have read it, and none reads it again before the writer has come to the next meeting.
    if (own_role() == kWriter) {
        core().next.patches = 0;
    }
    return true;
}

}  // namespace km::cuda
