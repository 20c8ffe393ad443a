// What the shim knows of a Blackhole's firmware. tt-metal has no call for either.
#pragma once

#include <cstdint>

namespace ttm {

/// The L1 address of the word by which the host starts a core, and the core says that it is done.
uint32_t go_message_address();

/// Whether that word says that the core's kernels have returned.
bool says_done(uint32_t go_message);

}  // namespace ttm
