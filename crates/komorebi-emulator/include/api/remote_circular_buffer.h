// Circular buffers between cores, which the emulator lacks. Shipped kernels include this even when
// they use none; a use fails to compile.
#pragma once
