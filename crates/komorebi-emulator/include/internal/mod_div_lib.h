// A product. The emulator lacks a card's divisions by constants, and kernels divide as usual.
#pragma once

#include "komorebi/emulator/context.h"

KM_INLINE constexpr unsigned mulsi3(unsigned a, unsigned b) { return a * b; }
