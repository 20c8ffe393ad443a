// Sums each panel over k in REAL_TYPE, and then scales it and adds the addend. The compile
// arguments are whether A and B are stored transposed.
#include "panels.hpp"

using Real = REAL_TYPE;
constexpr bool kTransposesLeft = get_compile_time_arg_val(0);
constexpr bool kTransposesRight = get_compile_time_arg_val(1);

#include "micro_kernel.h"

constexpr uint32_t kVectorsInRow = kFace / V::kLanes;  // of a face

KM_INLINE Faces faces_of_right(const MatmulArgs& p) {
    return {strides(p.right_tiles), strides(p.right_faces)};
}

/// Where the faces of a panel's sums are. They are laid out as the tiles of C.
static Faces faces_of_sums(const MatmulArgs& p, const Panel& panel) {
    const uint32_t tile = p.output_height * kTile;
    return {{panel.columns.tiles * tile, tile},
            {2 * kFace * kFace, smaller(p.output_height, kFace) * kFace}};
}

static void clear_sums(const MatmulArgs& p, const Panel& panel) {
    const auto clear_row = [](uint32_t row, Out sums) KM_LAMBDA {
        for (uint32_t column = 0; column < kTile; column += V::kLanes) {
            sums.store(row * kTile + column, V());
        }
    };
    const uint32_t rows = panel.rows.tiles * panel.columns.tiles * p.output_height;
    km::each(rows, clear_row, km::back<Real>(kSums));
}

/// Rearranges the block of a transposed B, whose faces have k along their rows, into kTransposed.
/// Returns where its faces then are.
static Faces transpose_right(const MatmulArgs& p, const Panel& panel, const Extent k) {
    constexpr uint32_t face = kFace * kFace;
    const uint32_t depth = parts(k.elements, kFace);
    const Faces from = faces_of_right(p), to{{2 * depth * face, 2 * face}, {depth * face, face}};
    const auto transpose_face = [=](uint32_t index, In stored, Out transposed) KM_LAMBDA {
        const In in = stored.part(from.start(index / depth, index % depth), face);
        const Out out = transposed.part(index * face, face);
        for (uint32_t row = 0; row < kFace; row++) {
            for (uint32_t column = 0; column < kFace; column += V::kLanes) {
                out.store(row * kFace + column, in.gather<kFace>(column * kFace + row));
            }
        }
    };
    km::each(parts(panel.columns.elements, kFace) * depth, transpose_face, km::front<Real>(kRight),
             km::back<Real>(kTransposed));
    return to;
}

/// Adds to the sums the product of a page of B and `depth` columns of A, from its tile `first`.
template <uint32_t kFaceRows, class RightPage>
static void multiply_rows(const MatmulArgs& p, const Panel& panel, uint32_t first, uint32_t depth,
                          RightPage page, const Faces right) {
    const Faces left{strides(p.left_tiles), strides(p.left_faces)},
        output = faces_of_sums(p, panel);
    const uint32_t face_rows = parts(panel.rows.elements, kFace);
    // Consecutive iterations share their columns of B, which stay in the processor's L1 cache.
    const auto body = [=](uint32_t index, In a_page, auto b_page, Out sums) KM_LAMBDA {
        const uint32_t row = index % face_rows, vector = index / face_rows;
        const uint32_t column = vector / kVectorsInRow, lane = vector % kVectorsInRow * V::kLanes;
        const MicroPanel<decltype(b_page)> b{b_page, right, right.start(column, 0) + lane};
        const Out c =
            sums.part(output.start(row, column) + lane, (kFaceRows - 1) * kFace + V::kLanes);
        const auto a = [&](uint32_t top) KM_LAMBDA {
            const uint32_t start = left.start(row, 2 * first) + top * kInLeftFace.outer;
            return MicroPanel<In>{a_page, left, start};
        };
        const auto c_from = [&](uint32_t top)
                                KM_LAMBDA { return c.part(top * kFace, c.size() - top * kFace); };
        for (uint32_t line = 0; line < kFaceRows; line++) {
            c.prefetch(line * kFace);
        }
        if constexpr (kFaceRows <= V::kMaxSums) {
            micro_kernel<kFaceRows>(a(0), b, depth, c);
        } else {
            constexpr uint32_t rows = kFaceRows == kFace ? 5 : 4;
            for (uint32_t top = 0; top < 2 * rows; top += rows) {
                micro_kernel<rows>(a(top), b, depth, c_from(top));
            }
            if constexpr (kFaceRows == kFace) {
                micro_kernel<6>(a(10), b, depth, c_from(10));
            }
        }
    };
    km::each(face_rows * parts(panel.columns.elements, V::kLanes), body, km::front<Real>(kLeft),
             page, km::back<Real>(kSums));
}

/// The same, with the micro-kernels for the rows of a face that count.
template <class... Rest>
static void multiply(const MatmulArgs& p, const Panel& panel, Rest... rest) {
    switch (p.face_rows) {
        case 1:
            return multiply_rows<1>(p, panel, rest...);
        case 2:
            return multiply_rows<2>(p, panel, rest...);
        case 4:
            return multiply_rows<4>(p, panel, rest...);
        case 8:
            return multiply_rows<8>(p, panel, rest...);
        default:
            return multiply_rows<kFace>(p, panel, rest...);
    }
}

static bool add_step(const km::Compute& compute, const MatmulArgs& p, const Panel& panel,
                     const Extent k) {
    if (!compute.wait_front(kLeft, 1) || !compute.wait_front(kRight, p.right_pages)) {
        return false;
    }
    if constexpr (kTransposesRight) {
        const Faces faces = transpose_right(p, panel, k);
        multiply(p, panel, 0u, k.elements, km::back<Real>(kTransposed), faces);
    } else {
        const uint32_t page_depth = p.strip != 0 ? kTile : k.elements;
        for (uint32_t page = 0; page * page_depth < k.elements; page++) {
            multiply(p, panel, page, smaller(page_depth, k.elements - page * page_depth),
                     km::front<Real>(kRight, page), faces_of_right(p));
        }
    }
    cb_pop_front(kLeft, 1);
    cb_pop_front(kRight, p.right_pages);
    return true;
}

/// Makes a row of tiles of C: alpha (the sums) + beta (the addend).
static bool finish_row(const km::Compute& compute, const MatmulArgs& p, const Panel& panel,
                       uint32_t row) {
    if ((p.adds && !compute.wait_front(kAddend, 1)) || !compute.reserve_back(kOutput, 1)) {
        return false;
    }
    const uint32_t elements = panel.columns.tiles * p.output_height * kTile, first = row * elements;
    const Real alpha = p.product_factor, beta = p.addend_factor;
    const auto scale = [=](uint32_t index, Out sums, Out c) KM_LAMBDA {
        c.store(index * V::kLanes, V(alpha) * sums.load(first + index * V::kLanes));
    };
    const auto scale_and_add = [=](uint32_t index, Out sums, In addend, Out c) KM_LAMBDA {
        const V scaled = V(alpha) * sums.load(first + index * V::kLanes);
        c.store(index * V::kLanes, fma(V(beta), addend.load(index * V::kLanes), scaled));
    };
    if (p.adds) {
        km::each(elements / V::kLanes, scale_and_add, km::back<Real>(kSums),
                 km::front<Real>(kAddend), km::back<Real>(kOutput));
        cb_pop_front(kAddend, 1);
    } else {
        km::each(elements / V::kLanes, scale, km::back<Real>(kSums), km::back<Real>(kOutput));
    }
    cb_push_back(kOutput, 1);
    return true;
}

void kernel_main() {
    km::Compute compute;
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul || !compute.reserve_back(kSums, 1) ||
            (kTransposesRight && !compute.reserve_back(kTransposed, 1))) {
            return;
        }
        const auto p = compute.arguments<MatmulArgs>(command);
        for_panels(p, command, compute.me(), [&](const Panel& panel) {
            clear_sums(p, panel);
            bool ok = for_steps(p, [&](Extent k) { return add_step(compute, p, panel, k); });
            for (uint32_t row = 0; ok && row < panel.rows.tiles; row++) {
                ok = finish_row(compute, p, panel, row);
            }
            return ok;
        });
    });
}
