// Rotary embedding of the query and key heads in a row of tiles [Q K V], after an optional RMS norm
// of each. Q goes where attention reads it, and K and V go into the cache.
//
// Cores share out the heads. Element i of a head pairs with element i of its second half.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerRotary = 1;

struct RotaryArgs {
    km::In qkv;
    km::In angles;  // for each position, half a head's width each of cos, sin and -sin
    km::In gains;   // of Q and then of K, or `qkv` again
    km::Out queries;
    km::InOut keys, values;
    float inverse_length, epsilon;

    uint32_t position;   // of the first token
    uint32_t positions;  // that both the cache and `angles` have
    uint32_t tokens;     // the rows of `qkv`, with those of a batch before its position
    uint32_t height;     // the rows of its tiles: 1 for one token, and otherwise 32
    uint32_t heads, kv_heads;
    uint32_t width;  // of a head, in tiles
    bool norms;
};

// An item of each is one head.
constexpr uint32_t kHead = 0;
constexpr uint32_t kAngles = 1;  // 1.5 heads, for the whole command
constexpr uint32_t kGains = 2;
constexpr uint32_t kValueHead = 3;  // from the reader straight to the writer
constexpr uint32_t kRotated = 16;
constexpr uint32_t kNormed = 24;
