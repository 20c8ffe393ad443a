// What the kernel and the host agree on.
#pragma once

#include <stdint.h>

// a0: a sharded tensor for each rank's visits and endings. a1: the hops of a message.
constexpr uint32_t kHandlerTravel = 1;
