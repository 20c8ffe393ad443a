// The macros and constants that tt-metal gives every kernel. Its functions are in `kernel.def`.
#pragma once

#include "api/compile_time_args.h"
#include "api/debug/assert.h"
#include "komorebi/primitives/kernel.h"

#define tt_l1_ptr
#define tt_reg_ptr
#define FORCE_INLINE KM_INLINE
#define ALWI KM_INLINE

typedef unsigned int uint;

enum class ProgrammableCoreType { TENSIX };

namespace km::api {

/// Acts as an array that has, for each buffer, one byte of its tile_shape().
template <uint32_t Shift>
struct ShapeByte {
    KM_INLINE constexpr uint8_t operator[](uint32_t cb) const {
        return target::tile_shape(cb) >> Shift;
    }
};

struct TileColumns {
    KM_INLINE constexpr uint8_t operator[](uint32_t) const { return 32; }
};

}  // namespace km::api

/// Formats and tile sizes by buffer. An index with no buffer has the format `Invalid`.
constexpr km::api::ShapeByte<0> unpack_src_format, pack_dst_format;
constexpr km::api::ShapeByte<8> unpack_tile_r_dim, pack_tile_r_dim;
constexpr km::api::TileColumns unpack_tile_c_dim, pack_tile_c_dim;

/// Compute counts a buffer's sizes and addresses in units of 16 bytes.
#ifdef COMPILE_FOR_TRISC
constexpr uint32_t cb_addr_shift = 4;
#else
constexpr uint32_t cb_addr_shift = 0;
#endif
