// Another path to the same header.
#pragma once

#include "noc/noc_parameters.h"
