// The frame around generated code, which computes a few strips of C with no index.
//
// The generated file defines `kM`, `kK`, `kTerms`, `kRowStep` (the elements from one row of a strip
// to the next), `kStrips`, `kReadsC`, `kHasTable`, `kBakedBytes` and what `vectors.h` needs,
// includes this, and defines block(). That has a loop over the strips for each group of rows: a
// short loop stays decoded, and it gives each row of C a longer run of stores.
#pragma once

#include "vectors.h"

constexpr bool kInPanels = kRowStep == V::kLanes && !kRowPages;

KM_INLINE void block(In table, InItem b, InItem old, OutItem c);

/// `Count` strips of an item from strip `first`. In a panel the strips follow each other whole.
template <uint32_t Rows, uint32_t Count, class T>
KM_INLINE km::Span<T> strips(km::Span<T> item, uint32_t first) {
    constexpr uint32_t step = kInPanels ? Rows * V::kLanes : V::kLanes;
    return item.part(first * step, (Rows - 1) * kRowStep + (Count - 1) * step + V::kLanes);
}
template <uint32_t Rows, uint32_t Count, class T>
KM_INLINE km::Spans<T> strips(km::Spans<T> item, uint32_t first) {
    return item.part(Rows, first * V::kLanes, Count * V::kLanes);
}

/// A row of a strip.
template <class Strip>
KM_INLINE auto in_row(Strip strip, uint32_t row) {
    return row_of(strip, row, kRowStep, 0, V::kLanes);
}

KM_INLINE V row(InItem strip, uint32_t row) { return in_row(strip, row).load(0); }

/// Loads a row, and prefetches the same row of a strip in a later block.
template <uint32_t Rows>
KM_INLINE V first_use(InItem strip, uint32_t index) {
    constexpr uint32_t ahead = (32 / (Rows * kStrips) + 1) * kStrips;
    if constexpr (kInPanels || kRowPages) {
        in_row(strip, index).prefetch(ahead * (kInPanels ? Rows : 1) * V::kLanes);
    }
    return row(strip, index);
}

KM_INLINE void put(OutItem strip, uint32_t row, const V& value) {
    in_row(strip, row).store(0, value);
}

/// Calls `body(b, old, c)` with each strip of a block.
template <class Body>
KM_INLINE void for_strips(InItem b, InItem old, OutItem c, Body body) {
    for (uint32_t strip = 0; strip < kStrips; strip++) {
        body(strips<kK, 1>(b, strip), kReadsC ? strips<kM, 1>(old, strip) : old,
             strips<kM, 1>(c, strip));
    }
}

void kernel_main() {
    km::Compute compute;
    const Shape shape(compute);
    serve(compute, shape, kBakedBytes, [](const Item& item) {
        const auto body = [](uint32_t index, In table, InItem b, InItem old, OutItem c) KM_LAMBDA {
            const uint32_t first = index * kStrips;
            block(kHasTable ? table.part(0, 1 + kTerms) : table, strips<kK, kStrips>(b, first),
                  kReadsC ? strips<kM, kStrips>(old, first) : old, strips<kM, kStrips>(c, first));
        };
        constexpr uint32_t bytes = kStrips * kStripBytes;
        // For a page that this kernel lacks, pass B: `each` needs a valid page.
        km::each((item.bytes + bytes - 1) / bytes, body,
                 km::front<Real>(kHasTable ? kTable : kInput), front_item(kInput, kK),
                 kReadsC ? front_item(kOld, kM) : front_item(kHasTable ? kTable : kInput, 0),
                 back_item(kM));
    });
}
