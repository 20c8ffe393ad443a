// Small things that a card's processors share.
#pragma once

#include "komorebi/emulator/buffers.h"
#include "llk_defs.h"

namespace ckernel {

/// A load that is complete before the next instruction.
template <typename T>
KM_INLINE T load_blocking(volatile T* pointer) {
    return *pointer;
}

// The emulator lacks the mailboxes. Shipped kernels name them in branches that `if constexpr`
// drops, so they are declared, and a real call fails to link.
enum ThreadId { BriscThreadId, UnpackThreadId, MathThreadId, PackThreadId };
void mailbox_write(uint8_t thread, uint32_t value);
uint32_t mailbox_read(uint8_t thread);

}  // namespace ckernel
