// Differences of integers, which wrap.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_PAIR(sub_int, Plain, Integers, SubInt, a, b)
KM_PAIR(rsub_int, Plain, Integers, SubInt, b, a)

}  // namespace ckernel
