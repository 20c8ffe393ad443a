// Another path to km_command.hpp.
#pragma once

#include "komorebi/device/km_command.hpp"
