// Converting a register. The template arguments are the numbers of two DataFormats.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(typecast_tile_init, Formats, Move)

/// Floats become 32-bit integers towards zero and 16-bit ones to nearest, and stop at the ends of
/// the range. Between float formats, the packer does all but the rounding to bf16.
template <uint32_t from_code, uint32_t to_code, bool = DST_ACCUM_MODE>
KM_INLINE void typecast_tile(uint32_t x) {
    using namespace km::emulator;
    constexpr auto from = DataFormat(from_code), to = DataFormat(to_code);
    static_assert(from != DataFormat::UInt8 && to != DataFormat::UInt8 &&
                      from != DataFormat::Int8 && to != DataFormat::Int8,
                  "the emulator lacks typecast_tile for 8-bit integers");
    if constexpr (!is_integer(from)) {
        vector(to == DataFormat::Int32       ? kmw_ToInt
               : to == DataFormat::UInt32    ? kmw_ToUnsigned
               : to == DataFormat::UInt16    ? kmw_ToShort
               : to == DataFormat::Float16_b ? kmw_ToBf16
                                             : kmw_Move,
               x, x);
    } else if constexpr (!is_integer(to)) {
        vector(from == DataFormat::Int32 ? kmw_FromInt : kmw_FromUnsigned, x, x);
        if constexpr (to == DataFormat::Float16_b) {
            vector(kmw_ToBf16, x, x);
        }
    } else if constexpr (to == DataFormat::UInt16) {
        vector(from == DataFormat::Int32 ? kmw_MaxInt : kmw_Move, x, x, scalar(0));
        vector(kmw_MinUnsigned, x, x, scalar(0xFFFF));
    } else {
        vector(kmw_Move, x, x);
    }
}

}  // namespace ckernel
