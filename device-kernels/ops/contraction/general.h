// Any LX. An item is one element, whose rows are padded to a multiple of 8.
#pragma once

/// Fills the output's page from the input's. Each iteration computes one plane, four rows at a
/// time.
inline void contract_element(uint32_t axis, uint32_t lx) {
    const uint32_t width = (lx + 7) / 8 * 8, plane = lx * width;
    const auto body = [=](uint32_t k, In d, In u, Out v) KM_LAMBDA {
        for (uint32_t next = 0; next < lx; next += 4) {
            // The last four overlap those before them, so that there is no shorter case.
            const uint32_t j = next + 4 <= lx ? next : lx - 4;
            for (uint32_t i = 0; i < width; i += 8) {
                Row sums[4];
                for (uint32_t l = 0; l < lx; l++) {
#pragma GCC unroll 4
                    for (uint32_t r = 0; r < 4; r++) {
                        const uint32_t row = (j + r) * width;
                        const uint32_t at = axis == 1 ? k * plane + l * width : l * plane + row;
                        const Row one(axis == 0 ? u[k * plane + row + l]
                                                : d[l * width + (axis == 1 ? j + r : k)]);
                        const Row many = axis == 0 ? d.load<8>(l * width + i) : u.load<8>(at + i);
                        sums[r] = fma(one, many, sums[r]);
                    }
                }
#pragma GCC unroll 4
                for (uint32_t r = 0; r < 4; r++) {
                    v.store(k * plane + (j + r) * width + i, sums[r]);
                }
            }
        }
    };
    km::each(lx, body, km::front<Real>(kTable), km::front<Real>(kInput), km::back<Real>(kOutput));
}
