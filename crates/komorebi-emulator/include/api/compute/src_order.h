// Every compute kernel has this already.
#pragma once

#include "api/compute/common.h"
