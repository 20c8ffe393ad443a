// Reduces: combining one value from each core of a group on its rank 0.
//
// Each of the three kernels makes one call. The order of combining depends on ranks alone, never on
// timing, so a result is the same every time.
#pragma once

#include "komorebi/device/km_arrival.hpp"

namespace km {

/// Every other rank sends to rank 0. Needs `size - 1` arrival slots.
constexpr uint32_t kReduceOwner = 0;
/// Ranks combine in pairs, round by round. Needs `ceil(log2(size))` arrival slots.
constexpr uint32_t kReduceTree = 1;

/// Where a rank sends its value. Rank 0 is the root, and sends nothing.
struct ReduceSend {
    bool root;
    uint32_t to;  // a core number
    uint32_t port;
    uint32_t slot;
};

KM_INLINE constexpr ReduceSend reduce_send(const Group& group, uint32_t form) {
    if (group.rank == 0) {
        return {true, group.base, 0, 0};
    }
    if (form == kReduceOwner) {
        return {false, group.base, 0, group.rank - 1};
    }
    uint32_t round = 0;
    while ((group.rank >> round & 1) == 0) {
        round++;
    }
    return {false, member(group, group.rank - (1u << round)), round, round};
}

/// How many values this rank receives on a port.
KM_INLINE constexpr uint32_t reduce_wants(const Group& group, uint32_t form, uint32_t port) {
    if (form == kReduceOwner) {
        return group.rank == 0 && port == 0 ? group.size - 1 : 0;
    }
    return port < KM_PORTS && group.rank % (2u << port) == 0 &&
           group.rank + (1u << port) < group.size;
}

/// The arrival slots that a reduce over this group needs.
KM_INLINE constexpr uint32_t reduce_slots(const Group& group, uint32_t form) {
    if (form == kReduceOwner) {
        return group.size - 1;
    }
    uint32_t rounds = 0;
    while (uint64_t{1} << rounds < group.size) {
        rounds++;
    }
    return rounds;
}

#ifdef COMPILE_FOR_TRISC

/// Calls `combine(slot)` for each value that this rank receives. It does no arithmetic itself: the
/// caller holds the registers, and afterwards packs its own total, on every rank.
template <class Combine>
KM_RUNTIME bool reduce(const Compute& compute, const Arrival& arrival, const Group& group,
                       uint32_t form, Combine combine) {
    for (uint32_t port = 0; port < KM_PORTS; port++) {
        const uint32_t values = reduce_wants(group, form, port);
        if (values == 0) {
            continue;
        }
        if (!take(compute, arrival)) {
            return false;
        }
        for (uint32_t value = 0; value < values; value++) {
            combine(port + value);
        }
        untake(arrival);
    }
    return true;
}

#else

namespace detail {

KM_RUNTIME bool check_reduce(const Core& core, const Arrival& arrival, const Group& group,
                             uint32_t form, uint32_t where) {
    if (form != kReduceOwner && form != kReduceTree) {
        return core.give_up(kGaveBadItem, {where, form}, kCauseNoForm);
    }
    return check_port(core, arrival, 0, reduce_slots(group, form), where);
}

}  // namespace detail

/// The reader's part: hands compute each value that this rank receives. False: it gave up.
KM_RUNTIME bool reduce_arrive(const Reader& reader, const km_command_t& command,
                              const Arrival& arrival, const Group& group, uint32_t form) {
    if (!detail::check_reduce(reader, arrival, group, form, kWherePort)) {
        return false;
    }
    for (uint32_t port = 0; port < KM_PORTS; port++) {
        const uint32_t values = reduce_wants(group, form, port);
        if (values > 0 && !arrive(reader, command, arrival, port, values)) {
            return false;
        }
    }
    return true;
}

/// The writer's part: sends this rank's total, `pages` pages of buffer `cb`, towards rank 0. On
/// rank 0 it does nothing. False: it gave up.
KM_RUNTIME bool reduce_emit(const Writer& writer, const km_command_t& command,
                            const Arrival& arrival, const Group& group, uint32_t form, uint32_t cb,
                            uint32_t pages) {
    const ReduceSend send = reduce_send(group, form);
    return send.root || (detail::check_reduce(writer, arrival, group, form, kWhereEmit) &&
                         emit(writer, command, arrival, cb, pages, send.to, send.port, send.slot));
}

/// The part of rank 0's writer: waits for the total in buffer `cb`. The caller pops it.
KM_INLINE bool reduce_result(const Writer& writer, uint32_t cb, uint32_t pages) {
    return writer.wait_front(cb, pages, kBehindPort);
}

#endif

}  // namespace km
