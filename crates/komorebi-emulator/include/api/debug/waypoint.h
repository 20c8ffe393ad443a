// Every kernel has this already.
#pragma once

#include "komorebi/emulator/buffers.h"
