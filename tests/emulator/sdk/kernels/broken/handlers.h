// Each handler is one bug. Only the core numbered a0 has it.
#pragma once

#include "komorebi/device/km_port.hpp"

enum : uint32_t {
    kHandlerNull = 1,
    kHandlerWild,
    kHandlerPastL1,
    kHandlerDivide,
    kHandlerExit,
    kHandlerAssert,
    kHandlerRecurse,
    kHandlerHugeFrame,
    kHandlerLoop,
    kHandlerSpin,
    kHandlerNoPush,
    kHandlerNoPop,
    kHandlerNoRelease,
    kHandlerNoSender,
    kHandlerDecline,
    kHandlerWrap,
    kHandlerFewSlots,
    kHandlerStall,
    kHandlerPastTensor,
};

inline uint32_t bug(const km_command_t& command, uint32_t me) {
    return command.a0 == me ? km::handler(command) : 0;
}
