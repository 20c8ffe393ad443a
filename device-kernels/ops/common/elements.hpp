// The sizes of a field, for a compute kernel that knows LX. REAL_TYPE is the type of a point, and
// the first three compile arguments are LX, and the elements and the points of a block.
#pragma once

#include "komorebi/device/km_worker.hpp"

namespace ops {

using Real = REAL_TYPE;

constexpr uint32_t kLx = get_compile_time_arg_val(0);
constexpr uint32_t kPlane = kLx * kLx, kElement = kLx * kPlane;
constexpr uint32_t kInBlock = get_compile_time_arg_val(1), kBlock = get_compile_time_arg_val(2);
/// The points of a block before its padding.
constexpr uint32_t kUsed = kInBlock * kElement;

/// The table of a matrix D has D[i][l] at `l * kTableRow + i`.
constexpr uint32_t kTableRow = (kLx + 15) / 16 * 16, kTablePoints = kLx * kTableRow;

/// The points between neighbours along an axis.
template <uint32_t Axis>
constexpr uint32_t kStep = Axis == 0   ? 1
                           : Axis == 1 ? kLx
                                       : kPlane;

}  // namespace ops
