// Another path to km_worker.hpp.
#pragma once

#include "komorebi/device/km_worker.hpp"
