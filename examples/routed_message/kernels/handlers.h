// What the kernel and the host agree on.
#pragma once

#include <stdint.h>

// a0: a sharded tensor for each rank's count and sum. a1: how many values to send.
constexpr uint32_t kHandlerRoute = 1;
