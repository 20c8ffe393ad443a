// What the shim knows of a Blackhole's firmware. tt-metal has no call for any of it.
#pragma once

#include <cstdint>

#include "tt_metal_shim.h"

namespace ttm {

/// The L1 address of the word by which the host starts a core, and the core says that it is done.
uint32_t go_message_address();

/// Whether that word says that the core's kernels have returned.
bool says_done(uint32_t go_message);

/// The value of that word which starts the core.
uint32_t go_message();

/// The L1 address of the launch message that slow dispatch uses, and its length in words.
uint32_t launch_address();
uint32_t launch_words();

/// Fills in the rest of `launch` from its `words`.
void decode(ttm_launch& launch);

/// The first L1 address after the firmware's own.
uint32_t image_start();

}  // namespace ttm
