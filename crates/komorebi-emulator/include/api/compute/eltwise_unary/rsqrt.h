// The reciprocal of the square root.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

enum class RsqrtMode { Default, Fast };

KM_UNARY(rsqrt, Rsqrt, x)

}  // namespace ckernel
