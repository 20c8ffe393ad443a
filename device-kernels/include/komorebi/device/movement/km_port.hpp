// Another path to km_port.hpp.
#pragma once

#include "komorebi/device/km_port.hpp"
