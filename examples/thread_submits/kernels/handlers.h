#pragma once

#include <stdint.h>

constexpr uint32_t kHandlerMultiply = 1;
