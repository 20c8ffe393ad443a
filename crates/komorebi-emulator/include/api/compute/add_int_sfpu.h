// Sums of integers, which wrap.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_PAIR(add_int, Plain, Integers, AddInt, a, b)

}  // namespace ckernel
