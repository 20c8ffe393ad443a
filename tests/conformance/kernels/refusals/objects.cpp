// Buffers as objects in compute, and the matrix unit's arguments.
#include "api/compute/bcast.h"
#include "api/dataflow/circular_buffer.h"
#include "api/dataflow/dataflow_buffer.h"
#include "either.h"

// clang-format off
void kernel_main() {
    CircularBuffer buffer(0);
    DataflowBuffer entries(0);
    EITHER((buffer.wait_front(1)), (std::as_const(buffer).wait_front(1)))
    EITHER((buffer.get_tile_address(0)), (std::as_const(buffer).get_tile_address(0)))
    EITHER((entries.get_tile_size()), (buffer.get_tile_size()))
    EITHER((entries.read_tile_value<uint16_t>(0, 0)), (buffer.read_tile_value<uint16_t>(0, 0)))
    EITHER((add_tiles_bcast_rows(0, 0, 0, 0, 0, 1)), (add_tiles_bcast_cols(0, 0, 0, 0, 0, 1)))
}
// clang-format on
