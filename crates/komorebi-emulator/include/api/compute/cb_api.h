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

/// Word `word` of a page, counted from the buffer's front. All three processors get it.
KM_INLINE uint32_t read_tile_value(uint32_t cb, uint32_t page, uint32_t word) {
    using namespace km::emulator;
    const uint32_t address = fact(cb, kReadPointer) + page * fact(cb, kPageBytes) + 4 * word;
    return *reinterpret_cast<const uint32_t*>(km_context.l1 + address);
}

}  // namespace ckernel
