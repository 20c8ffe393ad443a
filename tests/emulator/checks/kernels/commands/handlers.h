#pragma once

#include "komorebi/device/km_worker.hpp"

// Each takes a tensor, an offset into its page 0, and a length.
constexpr uint32_t kHandlerWrite = 1;
constexpr uint32_t kHandlerRead = 2;
constexpr uint32_t kHandlerWriteFromReader = 3;
// The reader pushes one page, and the writer waits for two.
constexpr uint32_t kHandlerStarve = 4;
constexpr uint32_t kHandlerSpin = 5;
constexpr uint32_t kHandlerReserveTooMany = 6;

#ifndef COMPILE_FOR_TRISC
inline uint64_t place(const km_command_t& command) {
    return TensorAccessor(TensorAccessorArgs<0>(), command.a0).get_noc_addr(0, command.a1);
}
#endif
