// What the kernels and the host agree on.
#pragma once

#include <stdint.h>

// a0: a sharded tensor.
constexpr uint32_t kHandlerSquare = 1;
