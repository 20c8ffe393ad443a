// The rows of an element along i, in vectors.
//
// A row is padded to whole vectors only in registers: its last vector loads and stores fewer lanes.
// So no product mixes two elements, not even by a zero, and a NaN stays in its own.
#pragma once

#include "common/elements.hpp"
#include "komorebi/device/km_vector.hpp"

namespace ops {

using In = km::Span<const Real>;
using Out = km::Span<Real>;

/// How many points ahead an operand is prefetched.
constexpr uint32_t kAhead = 512;

class Row {
    static constexpr uint32_t kLanes = (kLx * sizeof(Real) <= 32 ? 32 : 64) / sizeof(Real);
    static constexpr uint32_t kLast = (kLx - 1) / kLanes, kInLast = kLx - kLast * kLanes;
    using Part = km::Vector<Real, kLanes>;

public:
    /// Its stores fill whole cache lines.
    static constexpr bool kAligned = kLx * sizeof(Real) % 64 == 0;

    /// Zeros.
    KM_INLINE Row() {}

    KM_INLINE static Row load(In from, uint32_t first) {
        return of([&](uint32_t part) KM_LAMBDA {
            return part < kLast ? from.load<kLanes>(first + part * kLanes)
                                : from.load_first<kInLast, kLanes>(first + part * kLanes);
        });
    }

    /// Column `l` of the matrix that has this table.
    KM_INLINE static Row column(In table, uint32_t l) {
        return of([&](uint32_t part)
                      KM_LAMBDA { return table.load<kLanes>(l * kTableRow + part * kLanes); });
    }

    KM_INLINE static void prefetch(In from, uint32_t first) {
#pragma GCC unroll 8
        for (uint32_t point = 0; point < kLx; point += 64 / sizeof(Real)) {
            from.prefetch(first + point + kAhead);
        }
    }

    KM_INLINE void store(Out to, uint32_t first) const {
#pragma GCC unroll 8
        for (uint32_t part = 0; part != kLast; part++) {
            to.store(first + part * kLanes, parts_[part]);
        }
        if constexpr (kInLast == kLanes) {
            to.store(first + kLast * kLanes, parts_[kLast]);
        } else {
            to.store_first<kInLast>(first + kLast * kLanes, parts_[kLast]);
        }
    }

    /// This plus `a` times `b`.
    KM_INLINE Row plus(const Row& a, const Row& b) const {
        return of([&](uint32_t i) KM_LAMBDA { return fma(a.parts_[i], b.parts_[i], parts_[i]); });
    }
    KM_INLINE Row plus(const Row& a, Real b) const { return plus(a, Part(b)); }

    /// This plus the product of the matrix that has this table and `row`.
    template <uint32_t L = 0>
    KM_INLINE Row plus_product(In table, const Row& row) const {
        if constexpr (L == kLx) {
            return *this;
        } else {
            return plus(column(table, L), spread<L % kLanes>(row.parts_[L / kLanes]))
                .template plus_product<L + 1>(table, row);
        }
    }

private:
    template <class Make>
    KM_INLINE static Row of(const Make& make) {
        Row row;
#pragma GCC unroll 8
        for (uint32_t part = 0; part <= kLast; part++) {
            row.parts_[part] = make(part);
        }
        return row;
    }

    KM_INLINE Row plus(const Row& a, const Part& b) const {
        return of([&](uint32_t i) KM_LAMBDA { return fma(a.parts_[i], b, parts_[i]); });
    }

    /// One lane of a vector in all of them.
    template <uint32_t Lane, uint32_t... From>
    KM_INLINE static Part spread(const Part& part) {
        if constexpr (sizeof...(From) == kLanes) {
            return part.template shuffle<From...>();
        } else {
            return spread<Lane, From..., Lane>(part);
        }
    }

    Part parts_[kLast + 1];
};

/// Where an element of an item starts.
KM_INLINE uint32_t start_of(uint32_t element) {
    return element / kInBlock * kBlock + element % kInBlock * kElement;
}

/// If an element is the last of its block, stores zeros in the padding after it.
template <uint32_t Point = kUsed>
KM_INLINE void clear_padding(Out item, uint32_t element) {
    if constexpr (Point < kBlock) {
        if (element % kInBlock == kInBlock - 1) {
            constexpr uint32_t kCount = kBlock - Point < 8 ? kBlock - Point : 8;
            item.store_first<kCount>(element / kInBlock * kBlock + Point, km::Vector<Real, 8>());
            clear_padding<Point + 8>(item, element);
        }
    }
}

}  // namespace ops
