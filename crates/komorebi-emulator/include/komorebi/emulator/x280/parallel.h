// Calling a function on other cores, of this cluster or of all that run the image.
#pragma once

#include "komorebi/emulator/x280/local.h"

namespace km::x280 {

/// Core 0's count of the jobs that it has sent each core, and which are spawned and not joined.
inline uint32_t jobs_sent[KM_CLUSTERS][KM_CLUSTER_CORES];
inline uint32_t spawned;

template <class Function>
Job job(Function* function, uint64_t arg, bool takes_cluster, uint32_t port = 0) {
    const uint64_t offset = reinterpret_cast<uint64_t>(function) - emulator::bits(&km_entry);
    return {offset, arg, takes_cluster, port, me().host.cluster, 0};
}

inline void call(const Job job) {
    const uint64_t function = emulator::bits(&km_entry) + job.function;
    const int cluster = me().host.cluster, core = me().host.core;
    me().in_job = true, me().port = job.port;
    if (job.takes_cluster) {
        reinterpret_cast<void (*)(int, int, uint64_t)>(function)(cluster, core, job.arg);
    } else {
        reinterpret_cast<void (*)(int, void*)>(function)(core, reinterpret_cast<void*>(job.arg));
    }
    me().in_job = false, me().port = 0;
}

inline void send_job(uint32_t cluster, uint32_t core, Job job) {
    job.count = ++jobs_sent[cluster - 1][core];
    send(cluster, core, me().jobs[cluster != me().host.cluster], job);
}

inline void join(uint32_t cluster, uint32_t core) {
    await([&] { return me().done[cluster - 1][core].value == jobs_sent[cluster - 1][core]; });
}

/// Makes the worker stop this core a tenth and a millisecond after the thread's deadline.
inline void set_limit(uint64_t start) {
    KM_CALL(x280_limit, deadline + (deadline - start) / 10 + 1'350'000);
}

inline uint64_t started;

/// Calls the jobs that come, until told to quit.
inline void serve() {
    const auto waiting = [](int from) { return me().jobs[from].count != me().jobs_taken[from]; };
    for (;;) {
        KM_CALL(x280_limit, ~uint64_t{0});
        await([&] { return waiting(0) || waiting(1) || me().quit.value; });
        if (!waiting(0) && !waiting(1)) {
            return;
        }
        set_limit(started);
        const int from = waiting(0) ? 0 : 1;
        const Job job = me().jobs[from];
        me().jobs_taken[from] = job.count;
        call(job);
        send(job.from, 0, me().done[me().host.cluster - 1][me().host.core], chunk(job.count));
    }
}

/// Calls `act(cluster, core)` for every other core of some clusters.
template <class Act>
void for_other_cores(uint32_t clusters, Act act) {
    for (uint32_t cluster = 1; cluster <= KM_CLUSTERS; cluster++) {
        const uint32_t first = cluster == me().host.cluster;
        for (uint32_t core = first; (clusters >> cluster & 1) && core < KM_CLUSTER_CORES; core++) {
            act(cluster, core);
        }
    }
}

/// Waits until the lead can use every core.
inline int await_clusters() {
    if (!in_main() || kmx_cluster() != kmx_lead()) {
        return fail(KM_THREAD_PARALLEL);
    }
    for (int cluster = kmx_lead() + 1; cluster <= KM_CLUSTERS; cluster++) {
        if (kmx_clusters() >> cluster & 1) {
            await([&] { return me().peers[cluster - 1].value != kStarting; });
            if (me().peers[cluster - 1].value == kEnded) {
                return fail(KM_THREAD_UNSERVED);
            }
        }
    }
    return spawned != 0 ? KMX_FULL : KMX_OK;
}

/// Calls a job on every core of some clusters, this one last.
inline void call_on_all(uint32_t clusters, const Job& job) {
    for_other_cores(clusters,
                    [&](uint32_t cluster, uint32_t core) { send_job(cluster, core, job); });
    call(job);
}

inline void join_own() {
    for_other_cores(1u << kmx_cluster(), join);
    spawned = 0;
}

inline void report_to_lead(Peer state) {
    send(kmx_lead(), 0, me().peers[kmx_cluster() - 1], chunk(state));
}

}  // namespace km::x280

using namespace km::x280;

int kmx_cluster() { return me().host.cluster; }
int kmx_lead() { return __builtin_ctz(kmx_clusters()); }
uint32_t kmx_clusters() { return me().host.clusters; }

int kmx_spawn(int core, void (*f)(int, void*), void* arg) {
    if (!in_main()) {
        return KMX_STOPPED;
    } else if (core < 1 || core >= KM_CLUSTER_CORES) {
        return KMX_BAD;
    } else if (spawned >> core & 1) {
        return KMX_FULL;
    }
    spawned |= 1u << core;
    send_job(kmx_cluster(), core, job(f, reinterpret_cast<uint64_t>(arg), false));
    return KMX_OK;
}

int kmx_join(int core) {
    if (!in_main()) {
        return KMX_STOPPED;
    } else if (core < 1 || core >= KM_CLUSTER_CORES) {
        return KMX_BAD;
    }
    join(kmx_cluster(), core);
    spawned &= ~(1u << core);
    return KMX_OK;
}

int kmx_parallel(void (*f)(int, void*), void* arg) {
    if (!in_main()) {
        return KMX_STOPPED;
    } else if (spawned != 0) {
        return KMX_FULL;
    }
    call_on_all(1u << kmx_cluster(), job(f, reinterpret_cast<uint64_t>(arg), false));
    join_own();
    return KMX_OK;
}

int kmx_parallel_all(void (*f)(int, int, uint64_t), uint64_t arg) {
    if (const int status = await_clusters(); status != KMX_OK) {
        return status;
    }
    call_on_all(kmx_clusters(), job(f, arg, true));
    for_other_cores(kmx_clusters(), join);
    return KMX_OK;
}

int kmx_serve() {
    if (!in_main()) {
        return KMX_STOPPED;
    } else if (kmx_cluster() == kmx_lead()) {
        return KMX_NONE;
    }
    join_own();
    report_to_lead(kServing);
    serve();
    set_limit(started);
    return KMX_OK;
}
