// Another path to km_messages.hpp.
#pragma once

#include "komorebi/device/km_messages.hpp"
