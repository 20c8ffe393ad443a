// Copies rows of a table of bf16 to one row of tiles. The table is a tiled tensor, or a gemv's
// packed weights, in which each of its rows is a column.
//
// Cores share out the tiles of Y. The writer does all the work, since nothing is computed.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerEmbedding = 1;

struct EmbeddingArgs {
    km::In table;
    km::In ids;  // one for each token, or the table again
    km::Out y;
    uint32_t id;  // of the only token, if there are no `ids`
    uint32_t tokens;
    uint32_t rows;    // of the table
    uint32_t across;  // the tiles of a row
    uint32_t strip;   // the tiles in a page of packed weights, or 0 for a tiled tensor
    bool has_ids;
};

// The writer uses these only as memory.
constexpr uint32_t kIds = 0;
constexpr uint32_t kTable = 1;  // a tile for each of kAtOnce tokens
constexpr uint32_t kY = 16;

constexpr uint32_t kAtOnce = 8;
