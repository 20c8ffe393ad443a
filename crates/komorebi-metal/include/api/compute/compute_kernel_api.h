// The vector unit's first operations, which have kept their names.
#pragma once

#include "api/compute/common.h"

#include <compute_kernel_api.h>
