// Switching the formats that the start-up gave to the two source registers and the packer.
// No init does it.
#pragma once

#include "api/compute/compute_kernel_hw_startup.h"

namespace ckernel {

/// With `old`, a switch does nothing if that buffer has the format of `cb`, whatever is set.
KM_INLINE void reconfig_data_format_srca(uint32_t old, uint32_t cb) {
    KM_CALL(reformat, km::emulator::kSourceA, old, cb);
}
KM_INLINE void reconfig_data_format_srcb(uint32_t old, uint32_t cb) {
    KM_CALL(reformat, km::emulator::kSourceB, old, cb);
}

KM_INLINE void reconfig_data_format_srca(uint32_t cb) {
    reconfig_data_format_srca(km::emulator::kNoBuffer, cb);
}
KM_INLINE void reconfig_data_format_srcb(uint32_t cb) {
    reconfig_data_format_srcb(km::emulator::kNoBuffer, cb);
}

template <SrcOrder order = SrcOrder::Regular>
KM_INLINE void reconfig_data_format(uint32_t old0, uint32_t cb0, uint32_t old1, uint32_t cb1) {
    constexpr bool regular = order == SrcOrder::Regular;
    reconfig_data_format_srca(regular ? old0 : old1, regular ? cb0 : cb1);
    reconfig_data_format_srcb(regular ? old1 : old0, regular ? cb1 : cb0);
}

template <SrcOrder order = SrcOrder::Regular>
KM_INLINE void reconfig_data_format(uint32_t cb0, uint32_t cb1) {
    reconfig_data_format<order>(km::emulator::kNoBuffer, cb0, km::emulator::kNoBuffer, cb1);
}

/// These switch the height of the tiles too. A card needs them where that changes, though the
/// emulator takes the height from the buffer either way.
KM_INLINE void reconfig_full_operand_srca(uint32_t cb) { reconfig_data_format_srca(cb); }
KM_INLINE void reconfig_full_operand_srcb(uint32_t cb) { reconfig_data_format_srcb(cb); }

template <SrcOrder order = SrcOrder::Regular>
KM_INLINE void reconfig_full_operand(uint32_t cb0, uint32_t cb1) {
    reconfig_data_format<order>(cb0, cb1);
}

template <bool /*shape too*/ = false>
KM_INLINE void pack_reconfig_data_format(uint32_t old, uint32_t cb) {
    KM_CALL(reformat, km::emulator::kPacker, old, cb);
}

template <bool /*shape too*/ = false>
KM_INLINE void pack_reconfig_data_format(uint32_t cb) {
    pack_reconfig_data_format(km::emulator::kNoBuffer, cb);
}

}  // namespace ckernel
