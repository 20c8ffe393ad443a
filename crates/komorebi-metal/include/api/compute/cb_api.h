// Part of common.h here.
#pragma once

#include "api/compute/common.h"
