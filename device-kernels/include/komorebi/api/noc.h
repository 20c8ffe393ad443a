// The constants that tt-metal gives the reader and the writer. Its functions are in `dataflow.def`.
#pragma once

#ifdef COMPILE_FOR_TRISC
#error "this header is for the reader and the writer; the compute kernel cannot use the NoC"
#endif

#include "hostdevcommon/common_values.hpp"
#include "komorebi/api/noc_parameters.h"
#include "komorebi/generated/kernel.h"

constexpr uint8_t noc_index = NOC_INDEX;
constexpr uint32_t NOC_MAX_BURST_SIZE = 16384;
constexpr uint32_t NOC_UNICAST_WRITE_VC = 1;
constexpr uint32_t NOC_MULTICAST_WRITE_VC = 4;

/// Each mover has a NoC to itself.
enum NOC_MODE : uint8_t { DM_DEDICATED_NOC, DM_DYNAMIC_NOC };
constexpr uint8_t noc_mode = DM_DEDICATED_NOC;

/// A card's command buffers. The choice has no effect on the other targets.
constexpr uint32_t write_cmd_buf = 0, read_cmd_buf = 1, write_reg_cmd_buf = 2, write_at_cmd_buf = 3;

enum class InlineWriteDst : uint8_t { DEFAULT, L1, REG };

// A Blackhole's coordinates are the same on both NoCs.
#define DYNAMIC_NOC_X(noc, x) (x)
#define DYNAMIC_NOC_Y(noc, y) (y)

namespace km::api {

KM_INLINE constexpr uint64_t noc_address(uint32_t x, uint32_t y, uint32_t address) {
    return uint64_t{y & 63} << 42 | uint64_t{x & 63} << 36 | address;
}

/// Acts as an array by NoC, though coordinates are the same on both.
template <uint32_t Axis>
struct OwnCoordinate {
    KM_INLINE uint8_t operator[](uint32_t) const { return target::noc_coordinate(Axis); }
};

}  // namespace km::api

/// This core's NoC coordinates.
constexpr km::api::OwnCoordinate<0> my_x;
constexpr km::api::OwnCoordinate<1> my_y;
