// The reciprocal of the square root.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

enum class RsqrtMode { Default, Fast };

#define KM_HEAD_Rsqrt template <RsqrtMode = RsqrtMode::Default, bool = false>
KM_UNARY(rsqrt, Plain, Rsqrt, Rsqrt, x)

}  // namespace ckernel
