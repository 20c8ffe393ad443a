// Sets each point of a field to the sum of all points that have its global number.
//
// A transfer for each point would be far too slow, so items exchange their points in bulk. `pack`
// gives each item an outbox, with a segment for each other item that has a number in common with
// it. `sum` then reads an item and the segments that are meant for it, sums each number, and
// spreads the sums over the item's points. Every sum is in the order of the points, so all copies
// get the same bits.
//
// `src/ops/field/exchange.rs` makes the tables, and describes them.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerPack = 1;
constexpr uint32_t kHandlerSum = 2;

struct PackArgs {
    km::In x, routes, tables;
    km::Out outboxes;  // a page for each item
    uint32_t item_bytes, items;
};

struct SumArgs {
    km::In x, routes, tables, outboxes;
    km::Out y;
    uint32_t item_bytes, items;
};

/// The sums that are made side by side, and which all have as many terms.
constexpr uint32_t kBatch = 16;

// The words of an item's route: its row of each kind of table, its segments, and then for each of
// those the sender, and the offset and the bytes in that sender's outbox.
constexpr uint32_t kPackTable = 0;
constexpr uint32_t kSumTable = 1;
constexpr uint32_t kSegments = 2;
constexpr uint32_t kFirstSegment = 3;

constexpr uint32_t kInput = 0;       // a page is an item of X
constexpr uint32_t kSources = 1;     // a page is an item of X, and then its segments
constexpr uint32_t kPackTables = 2;  // a page is an item's table
constexpr uint32_t kSumTables = 3;
constexpr uint32_t kRoute = 4;    // the reader uses it only as memory
constexpr uint32_t kSums = 5;     // compute's own
constexpr uint32_t kOutbox = 16;  // a page is an item's outbox
constexpr uint32_t kOutput = 17;  // a page is an item of Y
