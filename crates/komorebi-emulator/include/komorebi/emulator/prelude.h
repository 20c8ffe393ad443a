// Comes before each kernel's source, as the firmware's own file does on a card.
#pragma once

#include "api/debug/kernel_profiler.hpp"
#include "komorebi/emulator/extras.h"
#include "komorebi/emulator/hooks.h"

void kernel_main();

// The link makes this the image's entry, which is how the worker finds it.
km_context_t km_context = {0, 0, nullptr, nullptr, kernel_main, 0, 0, {}};

void* __dso_handle = nullptr;

#ifdef COMPILE_FOR_TRISC
#include "api/compute/common.h"
#else
#include "api/dataflow/dataflow_api.h"
#endif
