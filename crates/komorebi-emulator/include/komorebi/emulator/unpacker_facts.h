// The arrays in which tt-metal tells compute how each buffer is unpacked. Kernels compare their
// entries, to leave out a format switch.
#pragma once

#include "komorebi/api/kernel.h"

namespace km::emulator {

/// Acts as an array that has `fact(cb)` for each buffer.
template <auto fact>
struct ByBuffer {
    KM_INLINE constexpr uint32_t operator[](uint32_t cb) const { return fact(cb); }
};

/// Only f32 changes on its way to a source register.
KM_INLINE constexpr uint32_t unpacked_format(uint32_t cb) {
    const bool direct = entry(km_program_facts, 65 + cb / 32) >> cb % 32 & 1;
    if (DataFormat(unpack_src_format[cb]) != DataFormat::Float32 || direct) {
        return unpack_src_format[cb];
    }
    return uint32_t(DST_ACCUM_MODE ? DataFormat::Tf32 : DataFormat::Float16_b);
}
KM_INLINE constexpr uint32_t faces(uint32_t cb) { return unpack_tile_r_dim[cb] > 16 ? 4 : 2; }
KM_INLINE constexpr uint32_t face_rows(uint32_t cb) {
    return unpack_tile_r_dim[cb] * 2 / faces(cb);
}
KM_INLINE constexpr uint32_t is_partial(uint32_t cb) { return unpack_tile_r_dim[cb] < 32; }
KM_INLINE constexpr uint32_t is_narrow(uint32_t) { return false; }
KM_INLINE constexpr uint32_t tile_bytes(uint32_t cb) { return target::tile_shape(cb) >> 16; }

}  // namespace km::emulator

constexpr km::emulator::ByBuffer<km::emulator::unpacked_format> unpack_dst_format;
constexpr km::emulator::ByBuffer<km::emulator::faces> unpack_tile_num_faces;
constexpr km::emulator::ByBuffer<km::emulator::face_rows> unpack_tile_face_r_dim;
constexpr km::emulator::ByBuffer<km::emulator::is_partial> unpack_partial_face;
constexpr km::emulator::ByBuffer<km::emulator::is_narrow> unpack_narrow_tile;
constexpr km::emulator::ByBuffer<km::emulator::tile_bytes> unpack_tile_size;
