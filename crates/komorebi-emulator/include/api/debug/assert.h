// Checks in a kernel. A card makes them only under its watcher; the emulator always does.
#pragma once

#include "komorebi/emulator/context.h"

#define ASSERT(condition, ...) ((condition) ? (void)0 : KM_CALL(assertion_failed))
#define WAYPOINT(name) ((void)0)
