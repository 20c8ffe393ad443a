// One X280 core: its local memory, its clock, and writing to other cores.
//
// The four cores of a cluster are fibers that share one copy of the image, so a static here is the
// cluster's, and each core keeps its own state in its local memory. They never run at the same
// time.
#pragma once

#include "kmx.h"
#include "komorebi/abi/km_thread.h"
#include "komorebi/device/km_grid.hpp"

namespace km::x280 {

/// Modelled cycles of a call that reads local memory (a card takes 30 ns for an uncached load).
constexpr uint32_t kCallCycles = 40;

/// The kinds that the worker's `x280_fault` takes.
enum Fault : uint32_t { kNoRegion, kOutsideRegion, kUnaligned };

/// A function for another core to call.
struct Job {
    uint64_t function;  // counted from `km_entry`, since each cluster has its own copy
    uint64_t arg;
    uint32_t takes_cluster;  // its first argument is the cluster
    uint32_t port;           // the number of the kmx_port_run() that it is part of, or 0
    uint32_t from;           // the cluster whose core 0 waits for it
    uint32_t count;
};

enum Peer : uint32_t { kStarting, kServing, kEnded };

struct Local {
    km_thread_t host;
    alignas(64) char outgoing[64];
    Job jobs[2];  // from this cluster's core 0, and from the lead's
    km_chunk_t done[KM_CLUSTERS][KM_CLUSTER_CORES];
    km_chunk_t peers[KM_CLUSTERS];
    km_chunk_t quit;
    km_chunk_t closed;  // the latest kmx_port_run() whose command has ended
    km_message_t answers[KM_THREAD_SLOTS];
    // Nobody else writes the rest.
    uint32_t writes, port, in_job;
    uint32_t jobs_taken[2];
    uint32_t answered[KM_THREAD_PORTS], seen[KM_THREAD_PORTS], told[KM_THREAD_PORTS];
};
static_assert(sizeof(Local) <= KM_THREAD_BYTES);

/// The same on every core.
inline uint32_t local_address;
inline uint64_t deadline;
inline uint32_t error;

inline Local& me() { return *reinterpret_cast<Local*>(emulator::context().l1 + local_address); }

/// Applies the writes that have reached local memory by this core's time.
inline void catch_up() {
    target::charge(kCallCycles);
    KM_CALL(x280_catch_up);
}

/// Waits for a change to local memory. `until` is a limit, which does not hide a deadlock.
template <class Ready>
void await(Ready ready, uint64_t until = ~uint64_t{0}) {
    for (catch_up(); !ready(); catch_up()) {
        target::park(until);
    }
}

/// KMX_OK, or why the thread should return.
inline int run_status() {
    return me().host.stop.value ? KMX_STOPPED : target::now() >= deadline ? KMX_LATE : KMX_OK;
}

inline int fail(uint32_t why) {
    error = error != KM_THREAD_FINE ? error : why;
    return KMX_STOPPED;
}

/// Whether the caller is kmx_main() itself. If not, the thread has failed.
inline bool in_main() { return (me().host.core == 0 && !me().in_job) || !fail(KM_THREAD_PARALLEL); }

/// Writes to another core. Writes to one core land in order, and each of them whole.
template <class T>
void send(uint64_t to, const T& value) {
    static_assert(sizeof value <= sizeof(Local::outgoing));
    __real_memmove(me().outgoing, &value, sizeof value);
    noc_async_write(local_address + offsetof(Local, outgoing), to, sizeof value);
    if (++me().writes % 64 == 0) {
        noc_async_write_barrier();
    }
}

inline uint64_t noc_address(uint32_t noc, uint32_t address) {
    return get_noc_addr(noc & 0xFFFF, noc >> 16, address);
}

/// The address of a field of this core's memory, which is the same on every X280 core.
inline uint32_t address_of(const void* field) {
    return static_cast<const char*>(field) - emulator::context().l1;
}

/// Sets `field` on another X280 core.
template <class T>
void send(uint32_t cluster, uint32_t core, const T& field, const T& value) {
    send(noc_address(me().host.noc[cluster - 1][core], address_of(&field)), value);
}

inline km_chunk_t chunk(uint32_t value) { return {value, {}}; }

}  // namespace km::x280
