// One program for many mistakes. Each kernel picks its part by the name in its first argument.
#pragma once

#include <stdint.h>

constexpr uint32_t kFour = 0;  // buffers, by their pages
constexpr uint32_t kTwo = 1;
constexpr uint32_t kTwelve = 2;
constexpr uint32_t kOut = 16;  // two pages
constexpr uint32_t kTile = 2048;

/// FNV-1a, as in `cases.rs`.
constexpr uint32_t named(const char* name) {
    return *name == 0 ? 2166136261u : (named(name + 1) ^ static_cast<uint8_t>(*name)) * 16777619u;
}

inline uint32_t which() { return get_arg_val<uint32_t>(0); }
inline uint32_t me() { return get_arg_val<uint32_t>(1); }

#ifndef COMPILE_FOR_TRISC
#include "komorebi/device/km_wait.hpp"

/// Tensors of five tiles: two of bf16, and one of f32.
inline auto tensor(uint32_t argument) {
    return TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(argument));
}
inline auto input() { return tensor(2); }
inline auto output() { return tensor(3); }
inline auto singles() { return tensor(4); }

inline volatile tt_l1_ptr uint32_t* flag() { return km::l1(get_semaphore(0)); }

/// An address on a core of the first row.
inline uint64_t on_core(uint32_t core, uint32_t address) {
    return get_noc_addr(1 + core, 2, address);
}
#endif
