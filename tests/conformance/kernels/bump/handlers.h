// Small typed handlers for rows of 16 words.
#pragma once

#include "komorebi/device/km_args.hpp"

// Adds to the first word of each row, and stores `note` in the next two. The result is whether the
// leader's first sum has reached `limit`.
constexpr uint32_t kHandlerBump = 1;
struct BumpArgs {
    km::In source;
    km::Out result;
    uint32_t amount, limit;
    bool unused, twice;
    double note;
};

constexpr uint32_t kHandlerFail = 2;
struct FailArgs {
    km::In source;
    uint32_t how;
};
constexpr uint32_t kWrite = 0, kDeadlock = 1, kDawdle = 2;

constexpr uint32_t kRow = 0;
