// What tt-metal gives every kernel: its arguments, its place in the grid, and small helpers.
#pragma once

#include "api/compile_time_args.h"
#include "api/debug/assert.h"
#include "komorebi/emulator/context.h"

#define tt_l1_ptr
#define tt_reg_ptr
#define FORCE_INLINE KM_INLINE
#define ALWI KM_INLINE

typedef unsigned int uint;

/// Word `index` of this kernel's arguments on this core. Reading past their end is an error.
template <typename T>
KM_INLINE T get_arg_val(int index) {
    static_assert(sizeof(T) == 4, "an argument is one 32-bit word");
#ifdef KM_COMMON_ARGS
    KM_CALL(check_argument, index, KM_COMMON_ARGS, false);
#endif
    return __builtin_bit_cast(T, KM_CALL(argument, index));
}

namespace km::emulator {
#ifdef KM_COMMON_ARGS
constexpr uint32_t kFirstCommon = KM_COMMON_ARGS, kCommonWords = KM_COMMON_WORDS;
#else
constexpr uint32_t kFirstCommon = 0, kCommonWords = 0;
#endif
}  // namespace km::emulator

/// Word `index` of the arguments that this kernel has on every core.
template <typename T>
KM_INLINE T get_common_arg_val(int index) {
    static_assert(sizeof(T) == 4, "an argument is one 32-bit word");
    KM_CALL(check_argument, index, km::emulator::kCommonWords, true);
    return __builtin_bit_cast(T, KM_CALL(argument, km::emulator::kFirstCommon + index));
}

KM_INLINE uint32_t get_common_arg_addr(int index) {
    return KM_CALL(argument_address, km::emulator::kFirstCommon + index);
}

/// The L1 address of word `index` of the arguments.
KM_INLINE uint32_t get_arg_addr(int index) { return KM_CALL(argument_address, index); }

/// This core's column and row.
KM_INLINE uint8_t get_absolute_logical_x() { return KM_CALL(coordinate, 2); }
KM_INLINE uint8_t get_absolute_logical_y() { return KM_CALL(coordinate, 3); }

/// On a card, makes what the NoC wrote visible to loads. The emulator's L1 has no cache.
KM_INLINE void invalidate_l1_cache() { asm volatile("" ::: "memory"); }
