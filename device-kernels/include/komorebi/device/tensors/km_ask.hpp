// Another path to km_ask.hpp.
#pragma once

#include "komorebi/device/km_ask.hpp"
