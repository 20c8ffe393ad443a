// For a compute kernel that uses SFPI with no include, as tt-metal's own headers let it.
#pragma once

#include "llk_math_eltwise_binary_sfpu_macros.h"

using namespace sfpi;
