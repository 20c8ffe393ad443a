// What the host and the X280 cores agree on. Plain C.
#pragma once

#include <stdint.h>

#include "komorebi/abi/km_abi.h"

enum {
    KM_CLUSTER_CORES = 4,
    KM_THREAD_WORDS = 64,
    KM_THREAD_RESULT_WORDS = 48,
    KM_THREAD_REGIONS = 16,
    KM_THREAD_PORTS = 256,    // one for each core of the largest grid
    KM_THREAD_BYTES = 16384,  // the host clears this much: a km_thread_t, and the runtime's own
};

// What a thread did wrong.
enum {
    KM_THREAD_FINE = 0,
    KM_THREAD_LATE = 3,      // it returned after its deadline
    KM_THREAD_PARALLEL = 5,  // a call for core 0 was made on another, or within a parallel call
    KM_THREAD_RESULT = 6,    // too many words
    KM_THREAD_UNSERVED = 7,  // a cluster that the lead needed returned without serving
};

typedef struct km_region_t {
    uint32_t address;
    uint32_t bytes;  // 0 if there is no such region
} km_region_t;

typedef struct km_thread_end_t {
    uint32_t
        marker;  // the last value of kmx_progress(); the rest is valid once the thread has ended
    uint32_t error, code, count;
    uint32_t cycles_low, cycles_high;
    uint32_t unused[2];
    uint32_t words[KM_THREAD_RESULT_WORDS];
} km_thread_end_t;

// In the local memory of each X280 core. Its address is the core's one argument.
typedef struct km_thread_t {
    km_chunk_t go;  // the grid is ready
    km_chunk_t stop;
    km_thread_end_t end;  // on core 0
    km_message_t asks[KM_THREAD_PORTS];
    km_message_t tells[KM_THREAD_PORTS];
    uint32_t cluster, core;
    uint32_t clusters;                     // a bit for each that runs this image
    uint32_t deadline_low, deadline_high;  // cycles from `go`
    km_args_t args;
    uint32_t word_count;
    uint32_t words[KM_THREAD_WORDS];
    uint32_t noc[KM_CLUSTERS][KM_CLUSTER_CORES];  // x | y << 16 of each X280 core
    km_region_t regions[KM_CLUSTERS][KM_THREAD_REGIONS];
    uint32_t owners[KM_THREAD_PORTS];  // the cluster << 8 | core that serves each Tensix core, or 0
} km_thread_t;
