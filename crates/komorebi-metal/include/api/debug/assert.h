// The same in 0.59: checked only under tt-metal's watcher.
#pragma once

#include <debug/assert.h>
#include <debug/waypoint.h>
