// Follows every compute kernel: 0.59 enters through MAIN, where later releases call kernel_main().
#pragma once

#include "api/compute/common.h"

namespace NAMESPACE {
void MAIN { kernel_main(); }
}  // namespace NAMESPACE
