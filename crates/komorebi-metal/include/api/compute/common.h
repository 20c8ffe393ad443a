// tt-metal 0.81's basic compute API over 0.59. What is missing here fails to compile.
#pragma once

#include <compute_kernel_api/common.h>
#ifdef TRISC_UNPACK
#include <llk_unpack_AB_matmul_api.h>
#endif
#include <stream_io_map.h>

namespace ckernel {

enum class SrcOrder : uint8_t { Regular = 0, Reverse = 1 };

/// Only 0.59's set-up for a matmul gives the unpacker both tile shapes and sizes, so it serves for
/// every operation. It names the operand of SrcB first.
template <SrcOrder order = SrcOrder::Regular>
ALWI void compute_kernel_hw_startup(uint32_t in0, uint32_t in1, uint32_t out) {
    [[maybe_unused]] const uint32_t a = order == SrcOrder::Reverse ? in1 : in0;
    [[maybe_unused]] const uint32_t b = order == SrcOrder::Reverse ? in0 : in1;
    UNPACK((llk_unpack_AB_matmul_hw_configure_disaggregated<DST_ACCUM_MODE>(b, a)));
    MATH((llk_math_pack_sync_init<DST_ACCUM_MODE>()));
    MATH((llk_math_hw_configure_disaggregated(a, b)));
    PACK((llk_pack_hw_configure_disaggregated<DST_ACCUM_MODE, false>(out)));
    PACK((llk_pack_init(out)));
    PACK((llk_pack_dest_init<DST_ACCUM_MODE, false>()));
}

ALWI void compute_kernel_hw_startup(uint32_t in, uint32_t out) {
    compute_kernel_hw_startup(in, in, out);
}

template <SrcOrder order>
ALWI void reconfig_data_format(uint32_t in0, uint32_t in1) {
    constexpr bool reverse = order == SrcOrder::Reverse;
    reconfig_data_format(reverse ? in1 : in0, reverse ? in0 : in1);
}

template <SrcOrder order>
ALWI void reconfig_data_format(uint32_t old0, uint32_t new0, uint32_t old1, uint32_t new1) {
    if constexpr (order == SrcOrder::Reverse) {
        reconfig_data_format(old1, new1, old0, new0);
    } else {
        reconfig_data_format(old0, new0, old1, new1);
    }
}

ALWI void pack_init(uint32_t out) { PACK((llk_pack_init(out))); }

ALWI void pack_block(uint32_t from, uint32_t out, uint32_t tiles) {
    matmul_pack_tile(from, out, tiles);
}

}  // namespace ckernel
