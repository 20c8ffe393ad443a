// Comes before each kernel's source, as the firmware's own file does on a card.
#pragma once

#include "api/debug/kernel_profiler.hpp"
#include "komorebi/emulator/extras.h"
#include "komorebi/emulator/hooks.h"
#include "komorebi/emulator/zone.h"

void kernel_main();

void (*const km_entry)() = kernel_main;

// Statics are never destroyed, so any address will do. A variable would be a static itself.
asm(".hidden __dso_handle; .set __dso_handle, km_entry");

#ifndef __OPTIMIZE__
/// For gdb. Being a static, it also gives each core a copy of its own to set breakpoints in.
km_context_t* km_context = &km::emulator::context();
#endif

#ifdef COMPILE_FOR_TRISC
#include "api/compute/common.h"
#else
#include "api/dataflow/dataflow_api.h"
#endif
