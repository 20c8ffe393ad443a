// Not for a Tensix: it runs only on a GPU.
#include "common/gpu_elements.hpp"
#include "handlers.h"

using namespace ops;
using namespace ops::gpu;

/// Multiplies the gradient by G, and U by the mass, each in its place.
KM_INLINE void weigh(const HelmholtzArgs& h, uint32_t block, Real* u, Real* gradient) {
    uint64_t factors[6];
#pragma unroll
    for (uint32_t factor = 0; factor < 6; factor++) {
        factors[factor] = block_of(h.g[factor], block);
    }
    const uint64_t mass = block_of(h.mass, block);
#pragma unroll 4
    for (uint32_t point = thread(); point < kUsed; point += kComputeThreads) {
        Real g[6];
#pragma unroll
        for (uint32_t factor = 0; factor < 6; factor++) {
            g[factor] = load<Real>(factors[factor] + point * sizeof(Real));
        }
        u[point] = h.has_mass ? load<Real>(mass + point * sizeof(Real)) * u[point] : 0;
        Real* const at = gradient + point;
        const Real r = at[0], s = at[kBlock], t = at[2 * kBlock];
        at[0] = fma(g[4], t, fma(g[3], s, g[0] * r));
        at[kBlock] = fma(g[5], t, fma(g[1], s, g[3] * r));
        at[2 * kBlock] = fma(g[2], t, fma(g[5], s, g[4] * r));
    }
}

/// The block at `u` becomes the sum of all terms of W but the last.
KM_INLINE void apply(const HelmholtzArgs& h, uint32_t block, const Real* d, Real* u,
                     Real* gradient) {
    unrolled<3>([&](auto axis) KM_LAMBDA {
        constexpr uint32_t kAxis = decltype(axis)::value;
        along<kAxis, kComputeWarps>(d, u, [&](uint32_t point, Real value) KM_LAMBDA {
            gradient[kAxis * kBlock + point] = value;
        });
    });
    meet();
    weigh(h, block, u, gradient);
    const uint64_t w = block_of(h.w, block);
    unrolled<3>([&](auto axis) KM_LAMBDA {
        constexpr uint32_t kAxis = decltype(axis)::value;
        const auto put = [&](uint32_t point, Real value) KM_LAMBDA {
            if (kAxis < 2) {
                u[point] += value;
            } else {
                store(w + point * sizeof(Real), u[point] + value);
            }
        };
        meet();
        along<kAxis, kComputeWarps>(d + kTablePoints, gradient + kAxis * kBlock, put);
    });
    clear_padding<kComputeWarps>(w);
}

void kernel_main() {
    km::Compute compute;
    serve(compute, kHandlerHelmholtz, [&](const km_command_t& command) KM_LAMBDA {
        const auto h = compute.arguments<HelmholtzArgs>(command);
        const Real* const d = load_tables(h.tables);
        const uint32_t first = compute.me() - km::first(command), cores = km::count(command);
        const uint32_t ring = buffer_layout(kRing).base;
        const auto fetch = [&](uint32_t step, uint32_t slot) KM_LAMBDA {
            start_block<kComputeWarps>(ring + slot * kBlockBytes,
                                       block_of(h.u, first + step * cores));
        };
        const auto use = [&](uint32_t step, uint32_t slot) KM_LAMBDA {
            apply(h, first + step * cores, d, at<Real>(ring + slot * kBlockBytes),
                  at<Real>(ring + kStages * kBlockBytes));
        };
        pipeline<kStages>((h.blocks + cores - 1 - first) / cores, fetch, []() KM_LAMBDA { meet(); },
                          use);
    });
}
