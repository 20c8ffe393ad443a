// An older name of km_messages.hpp, in which km::Messages is km::Dyn.
#pragma once

#include "komorebi/device/km_messages.hpp"

#ifdef COMPILE_FOR_TRISC
namespace km {
using Dyn = Messages;
}  // namespace km
#endif
