// The frame around generated code, which computes one strip of C with no loop and no index.
//
// The generated file defines `Real`, `kM`, `kK`, `kTerms`, `kRowStep` (the elements from one row of
// a strip to the next), `kReadsC`, `kHasTable` and `kBakedBytes`, includes this, and defines
// strip().
#pragma once

#include "items.h"
#include "komorebi/device/km_vector.hpp"

using V = km::Vector<Real>;
using In = km::Span<const Real>;
using Out = km::Span<Real>;

KM_INLINE void strip(In table, In b, In old, Out c);

/// Strip `index` of an item. In a panel the strips follow each other whole.
template <uint32_t Rows, class Span>
KM_INLINE Span strip_of(Span item, uint32_t index) {
    constexpr uint32_t step = kRowStep == V::kLanes ? Rows * V::kLanes : V::kLanes;
    return item.part(index * step, (Rows - 1) * kRowStep + V::kLanes);
}

/// A row of a strip.
KM_INLINE V row(In strip, uint32_t row) { return strip.load(row * kRowStep); }

/// Loads a row, and prefetches the same row of a later strip in the panel.
template <uint32_t Rows>
KM_INLINE V first_use(In strip, uint32_t index) {
    if constexpr (kRowStep == V::kLanes) {
        strip.prefetch((index + (32 / Rows + 1) * Rows) * V::kLanes);
    }
    return row(strip, index);
}

KM_INLINE void put(Out strip, uint32_t row, const V& value) { strip.store(row * kRowStep, value); }

void kernel_main() {
    km::Compute compute;
    const Shape shape(compute);
    serve(compute, shape, kBakedBytes, [](const Item& item) {
        const auto body = [](uint32_t index, In table, In b, In old, Out c) KM_LAMBDA {
            strip(kHasTable ? table.part(0, 1 + kTerms) : table, strip_of<kK>(b, index),
                  kReadsC ? strip_of<kM>(old, index) : old, strip_of<kM>(c, index));
        };
        // For a page that this kernel lacks, pass B: `each` needs a valid page.
        km::each((item.bytes + kStripBytes - 1) / kStripBytes, body,
                 km::front<Real>(kHasTable ? kTable : kInput), km::front<Real>(kInput),
                 km::front<Real>(kReadsC ? kOld : kInput), km::back<Real>(kOutput));
    });
}
