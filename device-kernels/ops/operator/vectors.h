// How the kernels on km::Vector find the rows of an item.
//
// The file that includes this defines `Real`, and `kRowPages`: whether each row is a page of its
// buffer. Such a page can stay in DRAM, where the rows of a matrix lie far apart.
#pragma once

#include "items.h"
#include "komorebi/device/km_vector.hpp"

using V = km::Vector<Real>;
using In = km::Span<const Real>;

/// An item of `rows` rows at a buffer's front, for km::each.
template <bool kPaged = kRowPages>
KM_INLINE auto front_item(uint32_t cb, uint32_t rows) {
    if constexpr (kPaged) {
        return km::front_pages<Real>(cb, rows);
    } else {
        return km::front<Real>(cb);
    }
}

/// The same at the back of the output.
template <bool kPaged = kRowPages>
KM_INLINE auto back_item(uint32_t rows) {
    if constexpr (kPaged) {
        return km::back_pages<Real>(kOutput, rows);
    } else {
        return km::back<Real>(kOutput);
    }
}

using InItem = decltype(front_item(0, 0))::InLoop;
using OutItem = decltype(back_item(0))::InLoop;

/// `count` elements of a row of an item, from `first`. Within one page, rows are `step` apart.
template <class T>
KM_INLINE km::Span<T> row_of(km::Span<T> item, uint32_t row, uint32_t step, uint32_t first,
                             uint32_t count) {
    return item.part(row * step + first, count);
}
template <class T>
KM_INLINE km::Span<T> row_of(km::Spans<T> item, uint32_t row, uint32_t, uint32_t first,
                             uint32_t count) {
    return item[row].part(first, count);
}
