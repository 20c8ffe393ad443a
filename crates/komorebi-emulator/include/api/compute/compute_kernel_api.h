// The common part of the compute API.
#pragma once

#include "api/compute/common.h"
