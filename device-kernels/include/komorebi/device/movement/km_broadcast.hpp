// Another path to km_broadcast.hpp.
#pragma once

#include "komorebi/device/km_broadcast.hpp"
