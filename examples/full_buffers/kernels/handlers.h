// What the kernel and the host agree on.
#pragma once

#include <stdint.h>

// a0: a sharded tensor for what each rank sent, received and has left. a1: the sends to try.
constexpr uint32_t kHandlerFlood = 1;
