// The two values of a semaphore that is a flag.
#pragma once

#include <stdint.h>

constexpr uint32_t INVALID = 0, VALID = 1;
