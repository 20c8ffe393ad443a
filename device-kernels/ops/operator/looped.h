// Walks the table with vectors. One compiled kernel serves every operator of a format.
//
// The file that includes this defines `Real` and `kBakedBytes`.
#pragma once

#include "items.h"
#include "komorebi/device/km_vector.hpp"

using V = km::Vector<Real>;
using In = km::Span<const Real>;

/// Strips in one iteration. They share each term's load, and their sums hide the latency of an FMA.
constexpr uint32_t kStrips = 4;

/// The elements from one row of an item to the next, and from one strip to the next.
struct Steps {
    uint32_t row, strip;

    Steps(const Shape& shape, uint32_t rows)
        : row(shape.panels ? V::kLanes : shape.item_bytes / sizeof(Real)),
          strip(shape.panels ? rows * V::kLanes : V::kLanes) {}
};

struct Sums {
    V s0, s1, s2, s3;

    /// Adds `factor` times the row of four strips that starts at element `at`.
    KM_INLINE void add(const V& factor, In item, uint32_t at, uint32_t step) {
        s0 = fma(factor, item.load(at), s0);
        s1 = fma(factor, item.load(at + step), s1);
        s2 = fma(factor, item.load(at + 2 * step), s2);
        s3 = fma(factor, item.load(at + 3 * step), s3);
    }
};

void kernel_main() {
    km::Compute compute;
    const Shape shape(compute);
    const Steps in(shape, shape.k), out(shape, shape.m);
    const uint32_t ends = (1 + shape.terms) * (sizeof(Real) / 4), columns = ends + shape.m;
    const auto body = [=](uint32_t index, In values, km::Span<const uint32_t> words, In b, In old,
                          km::Span<Real> c) KM_LAMBDA {
        const uint32_t from = index * kStrips * in.strip;
        uint32_t to = index * kStrips * out.strip;
        for (uint32_t row = 0, term = 0; row < shape.m; row++, to += out.row) {
            Sums sums;
            for (const uint32_t end = words[ends + row]; term < end; term++) {
                sums.add(V(values[1 + term]), b, from + words[columns + term] * in.row, in.strip);
            }
            if (shape.reads_c) {
                sums.add(V(values[0]), old, to, out.strip);
            }
            c.store(to, sums.s0);
            c.store(to + out.strip, sums.s1);
            c.store(to + 2 * out.strip, sums.s2);
            c.store(to + 3 * out.strip, sums.s3);
        }
    };
    serve(compute, shape, kBakedBytes, [&](const Item& item) {
        constexpr uint32_t bytes = kStrips * kStripBytes;
        // For a page that is not read, pass the table: `each` needs a valid page.
        km::each((item.bytes + bytes - 1) / bytes, body, km::front<Real>(kTable),
                 km::front<uint32_t>(kTable), km::front<Real>(shape.reads_b ? kInput : kTable),
                 km::front<Real>(shape.reads_c ? kOld : kTable), km::back<Real>(kOutput));
    });
}
