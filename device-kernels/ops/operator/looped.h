// Walks the table with vectors. One compiled kernel serves every operator of a format.
//
// The file that includes this defines `kBakedBytes`, and what `vectors.h` needs.
#pragma once

#include "vectors.h"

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

    /// Adds `factor` times a row of four strips, which are `step` apart.
    KM_INLINE void add(const V& factor, In row, uint32_t step) {
        s0 = fma(factor, row.load(0), s0);
        s1 = fma(factor, row.load(step), s1);
        s2 = fma(factor, row.load(2 * step), s2);
        s3 = fma(factor, row.load(3 * step), s3);
    }
};

/// A row of the strips of iteration `index`.
template <class Item>
KM_INLINE auto strips_of(Item item, const Steps& steps, uint32_t index, uint32_t row) {
    return row_of(item, row, steps.row, index * kStrips * steps.strip,
                  (kStrips - 1) * steps.strip + V::kLanes);
}

void kernel_main() {
    km::Compute compute;
    const Shape shape(compute);
    const Steps in(shape, shape.k), out(shape, shape.m);
    const uint32_t ends = (1 + shape.terms) * (sizeof(Real) / 4), columns = ends + shape.m;
    const auto body = [=](uint32_t index, In values, km::Span<const uint32_t> words, InItem b,
                          InItem old, OutItem c) KM_LAMBDA {
        for (uint32_t row = 0, term = 0; row < shape.m; row++) {
            Sums sums;
            for (const uint32_t end = words[ends + row]; term < end; term++) {
                sums.add(V(values[1 + term]), strips_of(b, in, index, words[columns + term]),
                         in.strip);
            }
            if (shape.reads_c) {
                sums.add(V(values[0]), strips_of(old, out, index, row), out.strip);
            }
            const auto to = strips_of(c, out, index, row);
            to.store(0, sums.s0);
            to.store(out.strip, sums.s1);
            to.store(2 * out.strip, sums.s2);
            to.store(3 * out.strip, sums.s3);
        }
    };
    serve(compute, shape, kBakedBytes, [&](const Item& item) {
        constexpr uint32_t bytes = kStrips * kStripBytes;
        // For an item that is not read, pass the table: `each` needs a valid page.
        km::each((item.bytes + bytes - 1) / bytes, body, km::front<Real>(kTable),
                 km::front<uint32_t>(kTable),
                 shape.reads_b ? front_item(kInput, shape.k) : front_item(kTable, 1),
                 shape.reads_c ? front_item(kOld, shape.m) : front_item(kTable, 1),
                 back_item(shape.m));
    });
}
