// The innermost loop: a few rows of C by one vector of columns, summed in registers over a step.
//
// The file that includes this defines `Real` and `kTransposesLeft`.
#pragma once

#include "komorebi/device/km_vector.hpp"
#include "panels.hpp"

using V = km::Vector<Real>;
using In = km::Span<const Real>;
using Out = km::Span<Real>;

/// The distances within a face of A.
constexpr Strides kInLeftFace = kTransposesLeft ? Strides{1, kFace} : Strides{kFace, 1};

/// The sums of `Rows` rows. It is no array, so that the compiler keeps each in a register.
template <uint32_t Rows>
struct Accumulators {
    Accumulators<Rows - 1> earlier;
    V last;

    /// Adds the product of column `k` of A and a row of B.
    KM_INLINE void add_product(In a, uint32_t k, const V& b) {
        earlier.add_product(a, k, b);
        last = fma(V(a[(Rows - 1) * kInLeftFace.outer + k * kInLeftFace.k]), b, last);
    }

    KM_INLINE void add_to(Out c) const {
        earlier.add_to(c);
        c.store((Rows - 1) * kFace, c.load((Rows - 1) * kFace) + last);
    }
};

template <>
struct Accumulators<0> {
    KM_INLINE void add_product(In, uint32_t, const V&) {}
    KM_INLINE void add_to(Out) const {}
};

/// The part of a block that one micro-kernel reads: from element `first` of each face along k.
template <class Span>
struct MicroPanel {
    Span page;
    Faces faces;
    uint32_t first;

    KM_INLINE uint32_t start(uint32_t k) const { return first + faces.start(0, k); }

    /// `count` elements of face `k`. Their count is a constant, so indexing them checks nothing.
    KM_INLINE Span face(uint32_t k, uint32_t count) const { return page.part(start(k), count); }
};

/// Adds the product of `Rows` rows of A and a vector's columns of B, over `depth` elements of k, to
/// the rows of a face of C. The padding along k is never read.
template <uint32_t Rows, class Right>
KM_INLINE void micro_kernel(MicroPanel<In> a, MicroPanel<Right> b, uint32_t depth, Out c) {
    constexpr uint32_t a_count = (Rows - 1) * kInLeftFace.outer + (kFace - 1) * kInLeftFace.k + 1;
    constexpr uint32_t b_count = (kFace - 1) * kFace + V::kLanes;
    Accumulators<Rows> sums;
    const uint32_t whole = depth / kFace;
    for (uint32_t face = 0; face < whole; face++) {
        const In left = a.face(face, a_count);
        const Right right = b.face(face, b_count);
        const uint32_t next_left = a.start(face + 1);
#pragma GCC unroll 16
        for (uint32_t k = 0; k < kFace; k++) {
            // B stays in the nearest cache, while A streams through it.
            if (kTransposesLeft || k < Rows) {
                a.page.prefetch(next_left + k * kFace);
            }
            sums.add_product(left, k, right.load(k * kFace));
        }
    }
    for (uint32_t k = 0; k < depth % kFace; k++) {
        sums.add_product(a.face(whole, a_count), k, b.face(whole, b_count).load(k * kFace));
    }
    sums.add_to(c.part(0, (Rows - 1) * kFace + V::kLanes));
}
