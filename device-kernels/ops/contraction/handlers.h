// V = D U along some axes of each element, where D is LX x LX and an element is LX x LX x LX.
//
// An item of U is read once, and gives an item of output for each axis. `common/fields.hpp` says
// what an item is, and `common/elements.hpp` how the table holds D.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerContract = 1;

struct ContractArgs {
    km::In u, table;
    km::Out v[3];      // for each axis; one that is not wanted repeats one that is
    km::In before[3];  // the same tensors if the program accumulates, and otherwise U
    uint32_t item_bytes, items;
    bool wanted[3], accumulates;
};

constexpr uint32_t kInput = 0;    // a page is an item of U
constexpr uint32_t kTable = 1;    // one page
constexpr uint32_t kBefore = 2;   // a page is an item that V is added to
constexpr uint32_t kOutput = 16;  // a page is an item of V, for one axis
