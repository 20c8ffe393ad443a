// Tile products on the tensor cores. Each is added to its register.
//
// The two large functions are templates only so that a kernel with no product compiles sooner.
#pragma once

#include "komorebi/cuda/formats.h"

namespace km::cuda {

/// A face as bf16, in the layout of mma's A: word w has a thread's elements 2 w and 2 w + 1.
struct Fragment {
    uint32_t word[4];
};

/// Whether load_fragment() can take a tile.
KM_INLINE bool is_plain(const Tile& tile) {
    return tile.format == DataFormat::Float16_b && tile.rows == 32;
}

/// The face at (top, left) of a whole bf16 tile, or of its transpose.
KM_INLINE Fragment load_fragment(const Tile& tile, uint32_t top, uint32_t left, bool transposed) {
    // This lane gives a row of the quarter that becomes word `lane() / 8`.
    const uint32_t down = top + lane() / 8 % 2 * 8, across = left + lane() / 16 * 8;
    Fragment fragment;
    if (transposed) {
        load_matrices<true>(fragment.word,
                            tile.address + 2 * element_index(tile, across + lane() % 8, down));
    } else {
        load_matrices<false>(fragment.word,
                             tile.address + 2 * element_index(tile, down + lane() % 8, across));
    }
    return fragment;
}

/// Block float fits bf16 exactly.
KM_INLINE Fragment fragment_of(const Face& face) {
    const float* v = face.value;
    return {bf16_pair(v[0], v[1]), bf16_pair(v[2], v[3]), bf16_pair(v[4], v[5]),
            bf16_pair(v[6], v[7])};
}

/// `sums` += `left` times the transpose of `right`.
KM_INLINE void add_product(Face& sums, const Fragment& left, const Fragment& right) {
    mma_bf16(sums.value, left.word, right.word[0], right.word[2]);
    mma_bf16(sums.value + 4, left.word, right.word[1], right.word[3]);
}

/// The product of any two tiles. With an f32 operand it is made with FMA, and nothing is narrowed.
template <class = void>
KM_INLINE void add_any_product(Face& sums, const Tile& left, const Tile& right, bool transposed) {
    if (in_use(DataFormat::Float32) &&
        (left.format == DataFormat::Float32 || right.format == DataFormat::Float32)) {
#pragma unroll 1
        for (uint32_t k = 0; k < 32; k++) {
            const Face a = gather(left, [&](uint32_t row, uint32_t) KM_LAMBDA {
                return Position{face_top() + row, k};
            });
            const Face b = gather(right, [&](uint32_t, uint32_t column) KM_LAMBDA {
                return transposed ? Position{face_left() + column, k}
                                  : Position{k, face_left() + column};
            });
            sums = face_of([&](uint32_t i)
                               KM_LAMBDA { return fmaf(a.value[i], b.value[i], sums.value[i]); });
        }
        return;
    }
#pragma unroll 1
    for (uint32_t k = 0; k < 32; k += 16) {
        const Fragment a = fragment_of(load_face(left, face_top(), k));
        const Fragment b = fragment_of(load_face(right, face_left(), k, !transposed));
        sync_warp();
        add_product(sums, a, b);
    }
}

template <class = void>
KM_INLINE void matmul_block(uint32_t left, uint32_t right, uint32_t left_tile, uint32_t right_tile,
                            uint32_t to, uint32_t columns, uint32_t rows, uint32_t depth,
                            bool /*transposes*/) {
    const uint32_t count = rows * columns;
    if (count == 0) {
        return;
    }
    front_tile(left, left_tile + (rows - 1) * depth), front_tile(right, right_tile + columns - 1);
    const Tile first_a = front_tile(left, left_tile), first_b = front_tile(right, right_tile);
    const uint32_t a_step = depth * buffer_layout(left).page_bytes,
                   b_step = buffer_layout(right).page_bytes;
    const bool transposed = is_on(kTransposesRight);
    check_registers(to, count);

    Tile a = first_a, b = first_b;
    uint32_t column = 0;
    const auto step = [&]() KM_LAMBDA {
        b.address += b_step;
        if (++column == columns) {
            column = 0, a.address += a_step, b.address = first_b.address;
        }
    };
    if (!is_plain(a) || !is_plain(b)) {
#pragma unroll 1
        for (uint32_t index = to; index < to + count; index++, step()) {
            Face sums = get_register(index);
            add_any_product(sums, a, b, transposed);
            set_register(index, sums);
        }
        return;
    }
    Fragment near = {}, far = {};
    unrolled<kRegisters>([&](auto index) KM_LAMBDA {
        if (index.value - to >= count) {
            return;
        }
        if (column == 0) {
            near = load_fragment(a, face_top(), 0, false);
            far = load_fragment(a, face_top(), 16, false);
        }
        Face sums = get_register<decltype(index)::value>();
        add_product(sums, near, load_fragment(b, face_left(), 0, !transposed));
        add_product(sums, far, load_fragment(b, face_left(), 16, !transposed));
        set_register<decltype(index)::value>(sums);
        step();
    });
    set_thread_state<kWritten>(thread_state<kWritten>() | ((1u << count) - 1) << to);
}

}  // namespace km::cuda
