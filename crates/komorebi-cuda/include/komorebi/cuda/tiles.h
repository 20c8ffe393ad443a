// What every compute kernel has: the registers' hand-over, copies, transposes and the packer.
//
// A tile is read in its buffer's own format, and the registers need no hand-over since the same
// threads compute and pack. So the start-up, the format switches and most inits have nothing to do.
#pragma once

#include "komorebi/cuda/registers.h"
#include "komorebi/cuda/formats.h"

namespace ckernel {

enum class VectorMode : uint8_t { None = 0, R = 1, C = 2, RC = 4 };
enum class ReduceDim : uint8_t { REDUCE_ROW, REDUCE_COL, REDUCE_SCALAR };
enum class PoolType : uint8_t { SUM, AVG, MAX };
enum class EltwiseBinaryType : uint8_t { ELWMUL = 0, ELWADD = 2, ELWSUB = 3 };
enum class BroadcastType : uint8_t { NONE, COL, ROW, SCALAR };
enum class SrcOrder { Regular, Reverse };

constexpr uint32_t TILE_HEIGHT = 32, TILE_WIDTH = 32, FACE_HEIGHT = 16, FACE_WIDTH = 16;

using ::cb_pop_front, ::cb_push_back, ::cb_reserve_back, ::cb_wait_front;

template <SrcOrder = SrcOrder::Regular>
KM_INLINE void compute_kernel_hw_startup(uint32_t, uint32_t, uint32_t = 0) {}
KM_INLINE void binary_op_init_common(uint32_t, uint32_t, uint32_t) {}
KM_INLINE void unary_op_init_common(uint32_t, uint32_t) {}
KM_INLINE void init_sfpu(uint32_t, uint32_t) {}

KM_INLINE void reconfig_data_format_srca(uint32_t, uint32_t = 0) {}
KM_INLINE void reconfig_data_format_srcb(uint32_t, uint32_t = 0) {}
template <SrcOrder = SrcOrder::Regular>
KM_INLINE void reconfig_data_format(uint32_t, uint32_t, uint32_t = 0, uint32_t = 0) {}
KM_INLINE void reconfig_full_operand_srca(uint32_t) {}
KM_INLINE void reconfig_full_operand_srcb(uint32_t) {}
template <SrcOrder = SrcOrder::Regular>
KM_INLINE void reconfig_full_operand(uint32_t, uint32_t) {}
template <bool = false>
KM_INLINE void pack_reconfig_data_format(uint32_t, uint32_t = 0) {}

/// Clears the registers: 8, halved by fp32 accumulation and doubled by full sync.
KM_INLINE void tile_regs_acquire() {
    using namespace km::cuda;
    converge();
    unrolled<kRegisters>([](auto index) KM_LAMBDA { set_register<decltype(index)::value>({}); });
    hold<kWritten>(0);
}
KM_INLINE void tile_regs_commit() {}
KM_INLINE void tile_regs_wait() {}
KM_INLINE void tile_regs_release() {}
KM_INLINE void acquire_dst() { tile_regs_acquire(); }
KM_INLINE void release_dst() {}

/// The flags exchange the two faces off the diagonal, and transpose each face.
template <bool = DST_ACCUM_MODE>
KM_INLINE void copy_init(uint32_t, uint32_t of_faces = 0, uint32_t within_faces = 0) {
    km::cuda::turn(km::cuda::kSwapsFaces, of_faces);
    km::cuda::turn(km::cuda::kTransposesFaces, within_faces);
}
KM_INLINE void copy_tile_init(uint32_t cb) { copy_init(cb); }
KM_INLINE void copy_tile_to_dst_init_short(uint32_t cb, uint32_t of_faces = 0,
                                           uint32_t within_faces = 0) {
    copy_init(cb, of_faces, within_faces);
}

/// Replaces a register by a tile, counted from the buffer's front.
template <bool = DST_ACCUM_MODE>
KM_INLINE void copy_tile(uint32_t cb, uint32_t tile, uint32_t to) {
    using namespace km::cuda;
    const bool within = is_on(kTransposesFaces), swaps = is_on(kSwapsFaces) != within;
    const uint32_t top = swaps ? face_left() : face_top(), left = swaps ? face_top() : face_left();
    set_register(to, load_face(front_tile(cb, tile), top, left, within));
}

template <bool = DST_ACCUM_MODE>
KM_INLINE void transpose_init(uint32_t) {}

template <bool = DST_ACCUM_MODE>
KM_INLINE void transpose_tile(uint32_t cb, uint32_t tile, uint32_t to) {
    using namespace km::cuda;
    set_register(to, load_face(front_tile(cb, tile), face_top(), face_left(), true));
}

/// While on, the packer adds to what a page holds.
KM_INLINE void pack_reconfig_l1_acc(uint32_t on) { km::cuda::turn(km::cuda::kPackerAdds, on); }

/// Packs a register to the next reserved page of buffer `cb`, in the buffer's format. Only
/// `pack_tile<true>` looks at `tile`, and packs to that page from the write pointer.
template <bool at_tile = false, bool = DST_ACCUM_MODE>
KM_INLINE void pack_tile(uint32_t from, uint32_t cb, uint32_t tile = 0) {
    using namespace km::cuda;
    if constexpr (!at_tile) {
        tile = own(buffer(cb).packed);
        converge();
        set_own(buffer(cb).packed, tile + 1);
    }
    const Tile to = tile_at(cb, back_address(cb), tile);
    const Face all = get_register(from);
    const bool one_row = is_on(kPacksOneRow), one_column = is_on(kPacksOneColumn);
    Face face = face_of([&](uint32_t i) KM_LAMBDA {
        const bool masked = (one_row && face_top() + row_of(i) != 0) ||
                            (one_column && face_left() + column_of(i) != 0);
        return masked ? 0.0f : all.value[i];
    });
    if (is_on(kPackerAdds)) {
        const Face old = load_face(to);
        face = face_of([&](uint32_t i) KM_LAMBDA { return face.value[i] + old.value[i]; });
    }
    store_face(to, face);
}

/// The L1 address of a page, counted from the buffer's front.
KM_INLINE uint32_t get_tile_address(uint32_t cb, uint32_t tile) {
    return km::cuda::page_address(cb, km::cuda::front_address(cb), tile, 1);
}

/// Element `index` of such a page, taken as an array of T.
template <typename T = uint32_t>
KM_INLINE T read_tile_value(uint32_t cb, uint32_t tile, uint32_t index) {
    return km::cuda::at<volatile T>(get_tile_address(cb, tile))[index];
}

}  // namespace ckernel

using namespace ckernel;
