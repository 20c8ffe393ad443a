#pragma once

#include "komorebi/device/movement/km_movement.hpp"

// Walks over a0, a3 times, and writes each item to a1, one after another. a2: the pattern. a4: the
// L1 address of the walk. Mover B returns the tiles that it moved.
constexpr uint32_t kHandlerCopy = 1;
// The same, through compute.
constexpr uint32_t kHandlerThrough = 2;
// Only reads, into the pair that a copy also drains.
constexpr uint32_t kHandlerFill = 3;

constexpr km::BufferPair kCopied = {0, 1}, kIn = {2, 3}, kOut = {16, 17};

static_assert(km::kPatternAAAB.word() == 0x804 && km::kPatternBBBBBAAA.word() == 0x1F08);
static_assert(!km::pattern("AC").valid() && !km::pattern("").valid());
static_assert(km::Walk::run(3, 10, 4).blocks == 3 && km::Walk::run(3, 10, 4).last_columns == 2);

inline km::Walk walk_of(const km_command_t& command) {
    volatile tt_l1_ptr uint32_t* w = km::l1(command.a4);
    return {w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10]};
}
