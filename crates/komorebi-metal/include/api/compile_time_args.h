// The same in 0.59.
#pragma once

#include <compile_time_args.h>
