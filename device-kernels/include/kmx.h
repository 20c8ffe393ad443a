// The API of an X280 thread: a C program on one or more clusters of four cores.
//
// The cores of a cluster share its globals and its cache. Clusters share nothing but regions.
// "Core 0" marks a call that fails with KMX_STOPPED, and fails the thread, on any other core or
// inside a parallel call. `docs/threads.md` has the whole picture.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "komorebi/abi/km_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    KMX_OK = 0,
    KMX_FULL = 1,
    KMX_STOPPED = 2,  // the host has asked the thread to stop
    KMX_LATE = 3,
    KMX_NONE = 4,
    KMX_BAD = 5,
};

#define KMX_TICKS_PER_SECOND 50000000ull

/// Never sent: a command that cannot go yet waits in the thread's ring.
enum { KMX_EVENT_WAKE = 64 };

typedef struct kmx_region_info {
    uint64_t address, bytes;
} kmx_region_info;

typedef struct kmx_args {
    uint32_t nwords;
    uint32_t words[64];
    uint32_t nregions;
    kmx_region_info region[16];
    uint64_t deadline;  // a value of kmx_time()
    uint32_t flags;
} kmx_args;

typedef struct kmx_event {
    uint32_t handle;
    uint32_t kind;       // KM_EVENT_DONE or KM_EVENT_REJECTED
    uint32_t auxiliary;  // the first core that ran it, or a KM_REJECT_ reason
    uint32_t ticks;      // how long it took, or its result if it asked for one
} kmx_event;

typedef struct kmx_message {
    uint32_t sequence;
    uint32_t w[3];
} kmx_message;

/// The thread, which you define. It starts on core 0. Its value is the thread's code, unless
/// kmx_result() gave one. Every region is flushed after it.
int kmx_main(int core);

const kmx_args* kmx_args_get(void);

/// Sets the thread's code, and up to 48 words for the host.
void kmx_result(uint32_t code, const void* words, uint32_t count);

uint64_t kmx_time(void);

/// True once the host is stopping the run, or the deadline has passed. A long loop must ask.
int kmx_stop_requested(void);

/// Leaves a word that the host can read at any time.
void kmx_progress(uint32_t marker);

/// This cluster's view of a region, aligned to 64 bytes, or null. `bytes` may be null.
void* kmx_region(int id, uint64_t* bytes);

/// Drops cached lines, with whatever was written to them and not flushed. Call it before reading
/// what another cluster or a kernel wrote.
void kmx_invalidate(int id);
void kmx_invalidate_at(int id, uint64_t offset, uint64_t bytes);

/// Writes back each changed line of 64 bytes, whole. Call it after writing for others.
void kmx_flush(int id);
void kmx_flush_at(int id, uint64_t offset, uint64_t bytes);

/// Writes into a cluster's region, past both caches. BAD unless offset and bytes are multiples of
/// 64 within it.
int kmx_push(int cluster, int id, uint64_t offset, const void* source, uint64_t bytes);

/// Core 0. Sends a command, of which `hdr`, `group` and the arguments count. It never waits: FULL
/// if 16 have yet to end.
int kmx_submit(const km_command_t* command, uint32_t* handle);

/// Core 0. Waits for a command's event until kmx_time() is `deadline`. Check the event's `kind`.
/// BAD if there is no such command. The latest 32 events of others are kept.
int kmx_wait(uint32_t handle, uint64_t deadline, kmx_event* event);

/// Core 0. Takes the oldest event, or NONE.
int kmx_poll(kmx_event* event);

/// Core 0. Calls `f` on cores 0 to 3, and returns when all have. FULL if one is spawned.
int kmx_parallel(void (*f)(int core, void* arg), void* arg);

/// Core 0. Starts `f` on one of cores 1 to 3, or waits for it. FULL if it has not been joined.
int kmx_spawn(int core, void (*f)(int core, void* arg), void* arg);
int kmx_join(int core);

/// This cluster; the lowest that runs this image; and a bit for each that does.
int kmx_cluster(void);
int kmx_lead(void);
uint32_t kmx_clusters(void);

/// The lead's core 0. Calls `f` on every core of those clusters, once they serve, and returns when
/// all have.
int kmx_parallel_all(void (*f)(int cluster, int core, uint64_t arg), uint64_t arg);

/// Core 0. Serves such calls until the lead's kmx_main() returns. NONE on the lead.
int kmx_serve(void);

/// The lead's core 0. Submits a command and calls `f` as kmx_parallel_all() does. Returns with the
/// event once every `f` has returned.
int kmx_port_run(const km_command_t* command, void (*f)(int cluster, int core, uint64_t arg),
                 uint64_t arg, kmx_event* event);

/// 1 while that command runs.
int kmx_port_open(void);

/// The number of Tensix cores, and the core of this cluster that serves one of them, or -1.
int kmx_port_cores(void);
int kmx_port_owner(int tensix);

/// The newest ask that has no answer, and the newest tell that was not seen: OK or NONE. These four
/// never wait, and are BAD on any core but the owner.
int kmx_port_asked(int tensix, kmx_message* message);
int kmx_port_told(int tensix, kmx_message* message);
int kmx_port_answer(int tensix, uint32_t sequence, uint32_t w0, uint32_t w1, uint32_t w2);
int kmx_port_tell(int tensix, uint32_t w0, uint32_t w1, uint32_t w2);

#ifdef __cplusplus
}
#endif
