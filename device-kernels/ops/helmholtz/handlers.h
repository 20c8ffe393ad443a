// W = the sum over axes a and b of D_a^T (G_ab * D_b U), plus a mass times U, in one pass.
//
// `common/fields.hpp` says what an item is, and `common/elements.hpp` how a table holds a matrix.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerHelmholtz = 1;

struct HelmholtzArgs {
    km::In u, tables;  // those of D and of its transpose, one after the other
    km::In g[6];       // 11, 22, 33, 12, 13, 23
    km::In mass;       // U if there is none
    km::Out w;
    uint32_t item_bytes, items;
    bool has_mass;
};

constexpr uint32_t kInput = 0;    // a page is an item of U
constexpr uint32_t kTables = 1;   // one page
constexpr uint32_t kFactors = 2;  // six pages are an item of G
constexpr uint32_t kMass = 3;
constexpr uint32_t kOutput = 16;
