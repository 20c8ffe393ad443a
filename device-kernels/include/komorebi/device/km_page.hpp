// How the loops of "km_vector.hpp" name their pages, on every target that has vectors.
#pragma once

#include "komorebi/target.hpp"

namespace km {

template <class T, uint32_t Lanes>
class Vector;
template <class T>
class Span;
template <class T>
class Spans;

/// A page of a circular buffer, as elements of T. From front() or back().
template <class T>
struct Page {
    using InLoop = Span<T>;
    uint32_t cb, page;
};

/// The same for several. From front_pages() or back_pages().
template <class T>
struct Pages {
    using InLoop = Spans<T>;
    uint32_t cb, count;
};

/// A filled page, counted from the buffer's front. Wait for it first.
template <class T>
KM_INLINE constexpr Page<const T> front(uint32_t cb, uint32_t page = 0) {
    return {cb, page};
}

/// A free page, counted from the buffer's back. Reserve it first.
template <class T>
KM_INLINE constexpr Page<T> back(uint32_t cb, uint32_t page = 0) {
    return {cb, page};
}

/// The first `count` filled pages, or free ones. They may not pass the buffer's end.
template <class T>
KM_INLINE constexpr Pages<const T> front_pages(uint32_t cb, uint32_t count) {
    return {cb, count};
}
template <class T>
KM_INLINE constexpr Pages<T> back_pages(uint32_t cb, uint32_t count) {
    return {cb, count};
}

namespace detail {

template <class T>
struct Element {
    using Type = T;
    static constexpr bool kWritable = true;
};

template <class T>
struct Element<const T> {
    using Type = T;
    static constexpr bool kWritable = false;
};

/// What each() makes of a body that returns an R: the sum of vectors, and otherwise nothing.
template <class R>
struct Reduction {
    struct Sum {};
    static constexpr bool kSums = false;
};

template <class T, uint32_t Lanes>
struct Reduction<Vector<T, Lanes>> {
    using Sum = Vector<T, Lanes>;
    static constexpr bool kSums = true;
};

template <class Body, class... P>
using ReductionOf = Reduction<decltype((*static_cast<const Body*>(nullptr))(
    0u, *static_cast<typename P::InLoop*>(nullptr)...))>;

}  // namespace detail
}  // namespace km
