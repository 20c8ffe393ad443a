// REAL_TYPE is the type of a point, and PAIR_TYPE that of two. The compile arguments are LX, the
// stages of the ring, whether it uses the tensor cores, and then a Walk for each axis.
// Not for a Tensix: it runs only on a GPU.
#include "common/gpu.hpp"
#include "handlers.h"

using namespace ops::gpu;

using Real = REAL_TYPE;
using Pair = PAIR_TYPE;

constexpr uint32_t kLx = get_compile_time_arg_val(0), kStages = get_compile_time_arg_val(1);
constexpr uint32_t kAcross = 8 / kLx;  // elements along each axis
constexpr uint32_t kCubeBytes = 512 * sizeof(Real);

/// The points between slabs, between a slab's rows, between the points of a sum, and between the
/// lines of U that neighbouring groups of lanes give to mma.
template <uint32_t Axis>
struct Walk {
    static constexpr uint32_t kSlab = get_compile_time_arg_val(3 + 4 * Axis);
    static constexpr uint32_t kRow = get_compile_time_arg_val(4 + 4 * Axis);
    static constexpr uint32_t kAlong = get_compile_time_arg_val(5 + 4 * Axis);
    static constexpr uint32_t kLine = get_compile_time_arg_val(6 + 4 * Axis);

    /// Where along the axis this lane's result number `which` is.
    KM_INLINE static uint32_t place(uint32_t which) {
        return Axis == 0 ? 2 * member() + which : group();
    }
};

/// D's entry for index `place` along an axis and point `l` of its element, or 0 in the padding.
KM_INLINE Real entry(uint64_t table, uint32_t place, uint32_t l) {
    return l < kLx ? load<Real>(table + (8 * l + place) * sizeof(Real)) : 0;
}

/// Sums on the tensor cores. A lane has the same entries of D as mma's A and as its B.
struct OnTensorCores {
    static constexpr uint32_t kSteps = (kLx + 3) / 4;

    double d[2];

    KM_INLINE explicit OnTensorCores(uint64_t table)
        : d{entry(table, group(), member()), entry(table, group(), 4 + member())} {}

    /// `sums` (8 x 8) += `a` (8 x 4) `b` (4 x 8). The whole warp calls it.
    KM_INLINE static void mma(Pair& sums, double a, double b) {
        double x = sums.x, y = sums.y;
        asm volatile(
            "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(x), "+d"(y)
            : "d"(a), "d"(b));
        sums.x = x, sums.y = y;
    }

    /// Each element along the axis has a product of its own: in one product with zeros between
    /// them, a NaN would spread to its neighbours.
    template <uint32_t Axis>
    KM_INLINE Pair slab(const Real* u) const {
        using W = Walk<Axis>;
        Pair result = {};
#pragma unroll
        for (uint32_t element = 0; element < kAcross; element++) {
            Pair sums = {};
#pragma unroll
            for (uint32_t step = 0; step < kSteps; step++) {
                const uint32_t l = 4 * step + member(), place = element * kLx + min(l, kLx - 1);
                const Real point = u[group() * W::kLine + place * W::kAlong];
                const Real kept = l < kLx ? point : 0;
                sync_warp();
                Axis == 0 ? mma(sums, kept, d[step]) : mma(sums, d[step], kept);
            }
            result.x = W::place(0) / kLx == element ? sums.x : result.x;
            result.y = W::place(1) / kLx == element ? sums.y : result.y;
        }
        return result;
    }
};

/// Sums with FMA, each lane on its own.
struct WithFma {
    Real d[3][kLx];  // for its two indices along i, and for its one along j or k

    KM_INLINE explicit WithFma(uint64_t table) {
#pragma unroll
        for (uint32_t l = 0; l < kLx; l++) {
            d[0][l] = entry(table, Walk<0>::place(0), l);
            d[1][l] = entry(table, Walk<0>::place(1), l);
            d[2][l] = entry(table, Walk<1>::place(0), l);
        }
    }

    template <uint32_t Axis, uint32_t Which>
    KM_INLINE Real sum(const Real* u) const {
        using W = Walk<Axis>;
        const uint32_t element = W::place(Which) / kLx;
        const Real* line = u + (Axis == 0 ? group() : 2 * member() + Which) * W::kLine +
                           min(element, kAcross - 1) * kLx * W::kAlong;
        Real sum = 0;
#pragma unroll
        for (uint32_t l = 0; l < kLx; l++) {
            sum = fma(d[Axis == 0 ? Which : 2][l], line[l * W::kAlong], sum);
        }
        return element < kAcross ? sum : 0;
    }

    template <uint32_t Axis>
    KM_INLINE Pair slab(const Real* u) const {
        return {sum<Axis, 0>(u), sum<Axis, 1>(u)};
    }
};

template <class Method>
KM_INLINE void contract(const km::Compute& compute, const km_command_t& command) {
    const auto c = compute.arguments<ContractArgs>(command);
    const Method method(address_of(c.table, 0));
    const uint32_t me = compute.me(), cubes = c.cubes;
    const uint32_t first = (me - km::first(command)) * kComputeWarps + warp();
    const uint32_t warps = km::count(command) * kComputeWarps;
    const uint32_t ring = buffer_layout(kRing).base + warp() * kStages * kCubeBytes;
    const auto cube = [&](const auto& tensor, uint32_t step) KM_LAMBDA {
        const uint32_t index = first + step * warps;
        return address_of(tensor, index / kCubesInPage) + index % kCubesInPage * kCubeBytes;
    };
    const auto fetch = [&](uint32_t step, uint32_t slot) KM_LAMBDA {
        const uint64_t from = cube(c.u, step) + lane() * kChunk;
#pragma unroll
        for (uint32_t next = 0; next < kCubeBytes; next += kWarpChunks) {
            start_copy(ring + slot * kCubeBytes + lane() * kChunk + next, from + next);
        }
    };
    const auto use = [&](uint32_t step, uint32_t slot) KM_LAMBDA {
        unrolled<3>([&](auto axis) KM_LAMBDA {
            constexpr uint32_t kAxis = decltype(axis)::value;
            using W = Walk<kAxis>;
            if (!c.wanted[kAxis]) {
                return;
            }
            const Real* u = at<Real>(ring + slot * kCubeBytes);
            // All sums come before the first store, so that their latencies overlap.
            Pair pairs[8];
#pragma unroll
            for (uint32_t slab = 0; slab < 8; slab++) {
                pairs[slab] = method.template slab<kAxis>(u + slab * W::kSlab);
            }
            const uint64_t to =
                cube(c.v[kAxis], step) + (group() * W::kRow + 2 * member()) * sizeof(Real);
#pragma unroll
            for (uint32_t slab = 0; slab < 8; slab++) {
                store(to + slab * W::kSlab * sizeof(Real), pairs[slab]);
            }
        });
    };
    pipeline<kStages>((cubes + warps - 1 - first) / warps, fetch, []() KM_LAMBDA { sync_warp(); },
                      use);
}

void kernel_main() {
    km::Compute compute;
    serve(compute, kHandlerContract, [&](const km_command_t& command) KM_LAMBDA {
        if constexpr (get_compile_time_arg_val(2) != 0) {
            contract<OnTensorCores>(compute, command);
        } else {
            contract<WithFma>(compute, command);
        }
    });
}
