// The kernels include this, and the host reads it: kHandlerMultiply is "multiply" there.
#pragma once

#include <stdint.h>

constexpr uint32_t kHandlerAdd = 1;
constexpr uint32_t kHandlerMultiply = 2;
