// V = D U along some axes of each element, where D is LX x LX and an element is LX x LX x LX.
//
// The work is cut into items of a few blocks, and each core takes a run of them. A block is a cube
// of 8 x 8 x 8 that holds one or more elements, or for LX above 8 one element with padded rows. An
// item is read once, and gives an item of output for each axis.
//
// The table is D's transpose: row l holds D[i % LX][l] at each i that an element's row covers.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerContract = 1;

struct ContractArgs {
    km::In u, table;
    km::Out v[3];  // for each axis; one that is not wanted repeats one that is
    uint32_t item_bytes, items, lx;
    bool wanted[3];
};

constexpr uint32_t kInput = 0;    // a page is an item of U
constexpr uint32_t kTable = 1;    // one page
constexpr uint32_t kOutput = 16;  // a page is an item of V, for one axis
