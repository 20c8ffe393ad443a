// Another path to km_x280.hpp.
#pragma once

#include "komorebi/device/km_x280.hpp"
