// Differences of integers, which wrap.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_PAIR(sub_int, SubInt, a, b)
KM_PAIR(rsub_int, SubInt, b, a)

}  // namespace ckernel
