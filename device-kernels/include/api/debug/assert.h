// Checks in a kernel. A card makes them only under its watcher; the other targets always do.
#pragma once

#include "komorebi/primitives/kernel.h"

#define ASSERT(condition, ...) ((condition) ? (void)0 : km::target::assertion_failed(__LINE__))
#define WAYPOINT(name) ((void)0)
