// Another path to km_core.hpp.
#pragma once

#include "komorebi/device/km_worker.hpp"
