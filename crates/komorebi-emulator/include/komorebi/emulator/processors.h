// UNPACK, MATH and PACK. A card builds a compute kernel three times, and each of these keeps its
// code for one processor. The emulator runs all three as one, and tells the worker which is meant.
#pragma once

#include "komorebi/emulator/context.h"

namespace km::emulator {

/// Whether a file is a header of the handler runtime, whose waits are too hot to check.
consteval bool is_runtime(const char* file) {
    constexpr char kFolder[] = "komorebi/device/km_";
    for (uint32_t matched = 0; *file != 0; file++) {
        matched = *file == kFolder[matched] ? matched + 1 : *file == kFolder[0];
        if (kFolder[matched] == 0) {
            return true;
        }
    }
    return false;
}

/// While this lives, only one processor runs the code: 1 is unpack, 2 math and 3 pack.
template <uint32_t processor, bool checked>
struct Alone {};
template <uint32_t processor>
struct Alone<processor, true> {
    uint32_t outer = KM_CALL(run_alone, processor);
    KM_INLINE ~Alone() { KM_CALL(run_alone, outer); }
};

}  // namespace km::emulator

// The code may be an expression or a block, and may itself be a branch of the caller's `if`.
#pragma GCC diagnostic ignored "-Wdangling-else"
#define KM_ALONE(processor)                                                                  \
    if ([[maybe_unused]] km::emulator::Alone<processor, !km::emulator::is_runtime(__FILE__)> \
            km_alone;                                                                        \
        false) {                                                                             \
    } else
#define UNPACK(...) KM_ALONE(1) __VA_ARGS__
#define MATH(...) KM_ALONE(2) __VA_ARGS__
#define PACK(...) KM_ALONE(3) __VA_ARGS__
