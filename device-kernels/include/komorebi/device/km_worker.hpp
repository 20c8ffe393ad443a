// All that a kernel needs to take commands: km::Reader and km::Writer on a mover, km::Compute on
// compute, and tt-metal's basic API for either.
#pragma once

#include "komorebi/device/km_group.hpp"

#ifdef COMPILE_FOR_TRISC
#include "komorebi/device/km_compute.hpp"
#else
#include "komorebi/device/km_reader.hpp"
#include "komorebi/device/km_writer.hpp"
#endif
