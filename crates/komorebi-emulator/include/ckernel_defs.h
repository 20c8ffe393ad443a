// Another path to the same header.
#pragma once

#include "ckernel.h"
