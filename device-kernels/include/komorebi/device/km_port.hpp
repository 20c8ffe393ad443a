// Ports and reduces. This includes km_worker.hpp.
#pragma once

#include "komorebi/device/km_arrival.hpp"
#include "komorebi/device/km_reduce.hpp"
