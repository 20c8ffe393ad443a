// From one SM to another's shared memory, which it cannot address.
//
// A sender fills one of its own parcels in the GPU's memory, and enters its number in the inbox of
// each receiver. There a warp acts on parcels in the order of their tickets, and counts each one's
// `pending` down. That warp never waits for another, and an inbox has room for every parcel, so a
// sender never waits for ever.
//
// A whole warp calls each of these functions, with the same arguments.
#pragma once

#include "komorebi/cuda/hardware.h"

namespace km::cuda {

/// Lane 0's value. Lanes that poll a word may see it change at different times.
KM_INLINE uint32_t from_lane_zero(uint32_t value) { return __shfl_sync(kAllLanes, value, 0); }

/// For a loop that polls: ends the warp if the launch has ended.
KM_INLINE void back_off_or_exit() {
    if (from_lane_zero(core().leave)) {
        exit_thread();
    }
    back_off();
}

/// Copies between any two memories. A chunk or a word that is aligned in both arrives whole.
__noinline__ inline void copy(volatile uint8_t* to, const volatile uint8_t* from, uint32_t bytes) {
    const auto misaligned = reinterpret_cast<uint64_t>(to) | reinterpret_cast<uint64_t>(from);
    uint32_t done = 0;
    if (misaligned % 16 == 0) {
        for (; done + 2048 <= bytes; done += 2048) {
            uint4 chunks[4];
#pragma unroll
            for (uint32_t turn = 0; turn < 4; turn++) {
                chunks[turn] = load_chunk(from + done + turn * 512 + lane() * 16);
            }
#pragma unroll
            for (uint32_t turn = 0; turn < 4; turn++) {
                store_chunk(to + done + turn * 512 + lane() * 16, chunks[turn]);
            }
        }
#pragma unroll 1
        for (uint32_t next = done + lane() * 16; next + 16 <= bytes; next += 512) {
            store_chunk(to + next, load_chunk(from + next));
        }
        done = bytes / 16 * 16;
    }
    if (misaligned % 4 == 0) {
#pragma unroll 1
        for (uint32_t next = done + lane() * 4; next + 4 <= bytes; next += 128) {
            *reinterpret_cast<volatile uint32_t*>(to + next) =
                *reinterpret_cast<const volatile uint32_t*>(from + next);
        }
        done = bytes / 4 * 4;
    }
#pragma unroll 1
    for (uint32_t next = done + lane(); next < bytes; next += 32) {
        to[next] = from[next];
    }
    sync_warp();
}

KM_INLINE volatile Inbox& inbox(uint32_t core) {
    return reinterpret_cast<Inbox*>(settings().inboxes)[core];
}

KM_INLINE volatile Parcel& parcel(uint32_t number) {
    return reinterpret_cast<Parcel*>(settings().parcels)[number];
}

/// Does what a parcel asks of this core.
KM_INLINE void act_on(volatile Parcel& parcel, uint4 header) {
    const auto [kind, address, bytes, value] = header;
    volatile uint8_t *data = parcel.data + address % 16, *l1 = at<uint8_t>(address);
    if (kind == kRead || kind == kWrite) {
        copy(kind == kRead ? data : l1, kind == kRead ? l1 : data, bytes);
    } else if (lane() == 0 && kind == kIncrement) {
        fetch_add(*at<uint32_t>(address), value);
    } else if (lane() == 0) {
        *at<volatile uint32_t>(address) = value;
    }
    sync_warp();
}

/// Acts on this core's parcels until the launch ends.
KM_INLINE void serve_inbox() {
    for (uint32_t ticket = 0;;) {
        volatile uint32_t& entry = inbox(core_number()).entries[ticket % kInboxEntries];
        const uint32_t found = entry, leave = board().leave;
        if (from_lane_zero(leave)) {
            return;
        }
        const uint32_t number = from_lane_zero(found);
        if (number == 0) {
            back_off();
            continue;
        }
        fence_gpu();
        sync_warp();
        volatile Parcel& next = parcel(number - 1);
        act_on(next, load_chunk(&next));
        if (lane() == 0) {
            entry = 0;
            fence_gpu();
            fetch_add(next.pending, ~0u);
        }
        ticket++;
    }
}

/// A rectangle of cores, perhaps without one of them.
struct Receivers {
    uint32_t first, width = 1, height = 1, except = ~0u;
    uint32_t count = 1;
};

/// The parcels of one mover, or of the host.
class Sender {
public:
    KM_INLINE explicit Sender(uint32_t number) : first_(number * kSlots) {}

    /// Sends bytes, or for kIncrement and kWord a value. The source is free when this returns.
    /// For kRead, fetches them into `local`.
    __noinline__ void send(Kind kind, const Receivers to, uint32_t address, volatile uint8_t* local,
                           uint32_t bytes, uint32_t value = 0) {
        for (uint32_t done = 0; done < bytes; done += kParcelBytes) {
            const uint32_t part = min(bytes - done, kParcelBytes);
            if (used_ == kSlots) {
                await_delivery();
            }
            const uint32_t number = first_ + used_++;
            volatile Parcel& next = parcel(number);
            if (lane() == 0) {
                store_chunk(&next, {kind, address + done, part, value});
                next.pending = to.count;
            }
            if (kind == kWrite) {
                copy(next.data + address % 16, local + done, part);
            }
            announce(number, to);
            if (kind == kRead) {
                await_delivery();
                copy(local + done, next.data + address % 16, part);
            }
        }
    }

    /// Waits until all that this warp has sent or stored has landed.
    KM_INLINE void await_delivery() {
        while (__any_sync(kAllLanes, lane() < used_ && parcel(first_ + lane()).pending != 0)) {
            back_off_or_exit();
        }
        fence_gpu();
        sync_warp();
        used_ = 0;
    }

private:
    KM_INLINE static void announce(uint32_t number, const Receivers& to) {
        sync_warp();
        fence_gpu();
        for (uint32_t index = lane(); index < to.width * to.height; index += 32) {
            const uint32_t core =
                to.first + index / to.width * settings().columns + index % to.width;
            if (core != to.except) {
                const uint32_t ticket = fetch_add(inbox(core).tickets, 1);
                inbox(core).entries[ticket % kInboxEntries] = number + 1;
            }
        }
        sync_warp();
    }

    uint32_t first_;
    uint32_t used_ = 0;
};

}  // namespace km::cuda
