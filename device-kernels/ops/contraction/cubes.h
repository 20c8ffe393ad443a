// LX up to 8. A cube holds 8 / LX elements along each axis, and every loop has a fixed length.
//
// No product mixes two elements, not even by a zero, so a NaN stays in its own.
#pragma once

template <uint32_t Lx>
struct Cubes {
    static constexpr uint32_t kCube = 512;
    static constexpr uint32_t kUsed = 8 / Lx * Lx;  // of each axis
    static constexpr uint32_t kAhead = kCube;       // how far ahead U is prefetched

    /// The index, along any axis, of point `point` in the element that contains index `lane`.
    KM_INLINE static constexpr uint32_t source(uint32_t lane, uint32_t point) {
        return lane < kUsed ? lane / Lx * Lx + point : lane;
    }

    /// The terms up to L of a row of the result along i.
    template <uint32_t L>
    KM_INLINE static Row along_row(In d, In row) {
        Row points(row[L]);
        if constexpr (kUsed > Lx) {
            points =
                row.load<8>(0)
                    .template shuffle<source(0, L), source(1, L), source(2, L), source(3, L),
                                      source(4, L), source(5, L), source(6, L), source(7, L)>();
        }
        if constexpr (L == 0) {
            return d.load<8>(0) * points;
        } else {
            return fma(d.load<8>(8 * L), points, along_row<L - 1>(d, row));
        }
    }

    KM_INLINE static void along_i(uint32_t cube, In table, In u, Out v) {
        const In d = table.part(0, 8 * Lx);
        for (uint32_t plane = cube * kCube; plane < (cube + 1) * kCube; plane += 64) {
            const In from = u.part(plane, 64);
            const Out to = v.part(plane, 64);
#pragma GCC unroll 8
            for (uint32_t row = 0; row < 64; row += 8) {
                from.prefetch(row + kAhead);
                to.store(row, row < 8 * kUsed ? along_row<Lx - 1>(d, from.part(row, 8)) : Row());
            }
        }
    }

    /// Along j or k, whose points are Step apart. Four sums at a time fit the registers.
    template <uint32_t Step>
    KM_INLINE static void across_rows(uint32_t cube, In table, In u, Out v) {
        const In d = table.part(0, 8 * Lx);
        for (uint32_t line = 0; line < 8; line++) {
            const uint32_t first = cube * kCube + line * (Step == 8 ? 64 : 8);
            const In from = u.part(first, 7 * Step + 8);
            const Out to = v.part(first, 7 * Step + 8);
#pragma GCC unroll 2
            for (uint32_t low = 0; low < 8; low += 4) {
                Row sums[4];
#pragma GCC unroll 8
                for (uint32_t l = 0; l < Lx; l++) {
#pragma GCC unroll 4
                    for (uint32_t out = low; out < low + 4; out++) {
                        if (out < kUsed) {
                            sums[out - low] =
                                fma(Row(d[8 * l + out]), from.load<8>(source(out, l) * Step),
                                    sums[out - low]);
                        }
                    }
                }
#pragma GCC unroll 4
                for (uint32_t out = low; out < low + 4; out++) {
                    u.prefetch(cube * kCube + kAhead + 64 * line + 8 * out);
                    to.store(out * Step, sums[out - low]);
                }
            }
        }
    }

    template <uint32_t Axis>
    static void along(uint32_t cubes) {
        const auto body = [](uint32_t cube, In table, In u, Out v) KM_LAMBDA {
            if constexpr (Axis == 0) {
                along_i(cube, table, u, v);
            } else {
                across_rows<Axis == 1 ? 8 : 64>(cube, table, u, v);
            }
        };
        km::each(cubes, body, km::front<Real>(kTable), km::front<Real>(kInput),
                 km::back<Real>(kOutput));
    }

    /// Fills the output's page from the input's, which has `points` points.
    static void contract(uint32_t axis, uint32_t points) {
        (axis == 0 ? along<0> : axis == 1 ? along<1> : along<2>)(points / kCube);
    }
};
