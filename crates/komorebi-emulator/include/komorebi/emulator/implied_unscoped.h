// For a kernel that declares a name inside UNPACK, MATH or PACK and uses it later. The usual macros
// would end its scope, so these check nothing.
#pragma once

#include "komorebi/emulator/processors.h"

#undef KM_ALONE
#define KM_ALONE(processor)
