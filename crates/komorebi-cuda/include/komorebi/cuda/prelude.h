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
#ifdef COMPILE_FOR_TRISC
    km::cuda::start_registers();
    kernel_main();
    km::cuda::meet();
#else
    kernel_main();
    noc_async_full_barrier();
#endif
}
