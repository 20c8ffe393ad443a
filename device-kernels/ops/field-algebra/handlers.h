// Arithmetic on whole fields, and on the scalars that come of it.
//
// A scalar is a tensor of one element. A coefficient is a constant, times a scalar or not, over a
// scalar or not. Where an operand is absent, its tensor repeats one that is there.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerCombine = 1;
constexpr uint32_t kHandlerDot = 2;
constexpr uint32_t kHandlerAssign = 3;

/// Z = a (M * X) + b Y. With `masks`, M * X is X where M is not 0, and elsewhere 0.
struct CombineArgs {
    km::In fields[3];   // X, M and Y
    km::In scalars[4];  // a's numerator and denominator, and then b's
    km::Out z;
    double constants[2];
    uint32_t item_bytes, items;
    bool has_field[3], has_scalar[4], masks;
};

/// The sum of M * X * Y, where an absent Y is X. With `root`, its square root.
///
/// The items are cut into kChunks runs, whatever the number of cores. Each run is summed in order,
/// and the leader adds their sums in order.
struct DotArgs {
    km::In fields[3];
    km::Out result;
    uint32_t item_bytes, items;
    uint32_t block_points, used_points;  // of a block: in all, and before its padding
    uint32_t points;                     // of the field, without any padding
    bool has_field[3], root;
};

/// Sets a scalar to a coefficient. The command's result is that value's magnitude as an f32 of at
/// least one bit, if it is finite and above `limit`, and otherwise 0.
struct AssignArgs {
    km::In scalars[2];
    km::Out result;
    double constant, limit;
    bool has_scalar[2];
};

constexpr uint32_t kChunks = 256;
constexpr uint32_t kScalarBytes = 64;
/// A run's sum: three doubles, for items of small, middling and large squares.
constexpr uint32_t kSumBytes = 32;

constexpr uint32_t kFields = 0;    // and the next two: a page is an item of X, M or Y
constexpr uint32_t kScalars = 3;   // one page, of four scalars, for compute
constexpr uint32_t kAssigned = 5;  // the same, for the writer
constexpr uint32_t kArrivals = 4;  // the sums of the other cores' runs
constexpr uint32_t kOutput = 16;   // a page is an item of Z
constexpr uint32_t kTotals = 17;   // a page is an item's sum, and at its middle that sum's Range
constexpr uint32_t kSums = 18;     // the writer's own: the sums of this core's runs
