// Comes before each kernel's source, as the firmware's own file does on a card.
#pragma once

#include "api/debug/kernel_profiler.hpp"
#ifdef COMPILE_FOR_TRISC
#include "api/compute/common.h"
#else
#include "api/dataflow/dataflow_api.h"
#endif

__forceinline__ void kernel_main();

// A kernel is compiled as an entry, so that all that it does not use is dropped. Linking makes a
// function of it.
extern "C" __global__ void km_kernel() {
    using namespace km::cuda;
#ifdef COMPILE_FOR_TRISC
    start_registers();
    kernel_main();
    meet();
    if (thread() != 0) {
        return;
    }
#else
    kernel_main();
    noc_async_full_barrier();
#endif
    fence_gpu();
    if (fetch_add(board().returned, 1) + 1 == settings().all_kernels) {
        fence_host();
        link().returned = 1;
    }
}
