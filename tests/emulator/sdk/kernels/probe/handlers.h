#pragma once

#include "komorebi/device/km_worker.hpp"

constexpr uint32_t kHandlerEcho = 1;   // answers with argument a[a0]
constexpr uint32_t kHandlerWork = 2;   // counts to a0, and answers with the cycle at its start
constexpr uint32_t kHandlerCopy = 3;   // a2 pages from tensor a0 to tensor a1, shared by rank
constexpr uint32_t kHandlerWho = 4;    // answers with me() + 1000 * arg(0)
constexpr uint32_t kHandlerCalls = 5;  // answers with how often this core has run it
constexpr uint32_t kHandlerStore = 6;  // stores me() squared to L1 address a0, by a bare cast
constexpr uint32_t kHandlerHold = 7;   // reads page 0 of tensor a0, and leaves it in the buffer
constexpr uint32_t kHandlerHeld = 8;   // answers with that page's first word, and pops it
constexpr uint32_t kHandlerPrint = 9;
