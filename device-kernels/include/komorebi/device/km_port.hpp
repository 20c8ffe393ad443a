// Ports and reduces, with all of km_worker.hpp.
#pragma once

#include "komorebi/device/km_arrival.hpp"
#include "komorebi/device/km_reduce.hpp"
