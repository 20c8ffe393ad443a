// Another path to km_movement.hpp.
#pragma once

#include "komorebi/device/km_movement.hpp"
