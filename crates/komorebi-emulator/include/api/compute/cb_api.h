// Circular buffers in compute: wait and pop run on unpack, reserve and push on pack.
#pragma once

#include "komorebi/emulator/compute.h"

namespace ckernel {

using ::cb_pop_front;
using ::cb_push_back;
using ::cb_reserve_back;
using ::cb_wait_front;
using km::emulator::get_tile_address;
using km::emulator::read_tile_value;

}  // namespace ckernel
