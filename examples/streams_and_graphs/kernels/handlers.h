#pragma once

#include <stdint.h>

constexpr uint32_t kHandlerAddThree = 1;
constexpr uint32_t kHandlerDouble = 2;
