// Another path to km_group.hpp.
#pragma once

#include "komorebi/device/km_group.hpp"
