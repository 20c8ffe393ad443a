// Not for a Tensix: it runs only on a GPU.
#include "common/gpu_elements.hpp"
#include "handlers.h"

using namespace ops;
using namespace ops::gpu;

KM_INLINE void contract(const km::Compute& compute, const km_command_t& command) {
    const auto c = compute.arguments<ContractArgs>(command);
    const Real* const table = load_tables(c.table);
    const uint32_t first = (compute.me() - km::first(command)) * kComputeWarps + warp();
    const uint32_t warps = km::count(command) * kComputeWarps;
    const uint32_t ring = buffer_layout(kRing).base + warp() * kStages * kBlockBytes;
    const auto fetch = [&](uint32_t step, uint32_t slot) KM_LAMBDA {
        start_block<1>(ring + slot * kBlockBytes, block_of(c.u, first + step * warps));
    };
    const auto use = [&](uint32_t step, uint32_t slot) KM_LAMBDA {
        unrolled<3>([&](auto axis) KM_LAMBDA {
            constexpr uint32_t kAxis = decltype(axis)::value;
            if (!c.wanted[kAxis]) {
                return;
            }
            const uint64_t v = block_of(c.v[kAxis], first + step * warps);
            const auto put = [&](uint32_t point, Real value) KM_LAMBDA {
                const uint64_t to = v + point * sizeof(Real);
                store(to, c.accumulates ? load<Real>(to) + value : value);
            };
            along<kAxis, 1>(table, at<Real>(ring + slot * kBlockBytes), put);
            clear_padding<1>(v);
        });
    };
    pipeline<kStages>((c.blocks + warps - 1 - first) / warps, fetch,
                      []() KM_LAMBDA { sync_warp(); }, use);
}

void kernel_main() {
    km::Compute compute;
    serve(compute, kHandlerContract,
          [&](const km_command_t& command) KM_LAMBDA { contract(compute, command); });
}
