#pragma once

#include <stdint.h>

// Each rank starts a1 messages, whose states pick their routes among the first a3 ranks. A message
// makes a2 hops; the first of a line is then followed by a new one. a4: a salt. a5: the words of a
// message. a6: turns that rank 0 spins for each packet. a7: a mistake. Each rank leaves in a0 its
// visits, their sum of states, its endings, the words that were wrong, and its quota.
constexpr uint32_t kHandlerRoute = 1;
// The same, but it is not dynamic.
constexpr uint32_t kHandlerPlain = 2;
// Stores the kernel's own argument in a0.
constexpr uint32_t kHandlerArgument = 3;
