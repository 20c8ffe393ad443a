// Comes before every kernel, and before the defines that its author gave.
#pragma once

#ifdef COMPILE_FOR_TRISC
#include "api/compute/common.h"
#include "api/compute/compute_kernel_hw_startup.h"
#else
#include "api/dataflow/dataflow_api.h"
#endif
