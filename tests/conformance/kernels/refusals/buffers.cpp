// Buffers, semaphores and scratchpads as objects, on a mover.
#include "api/dataflow/circular_buffer.h"
#include "api/dataflow/dataflow_buffer.h"
#include "api/semaphore.h"
#include "either.h"
#include "experimental/kernel_args.h"

// clang-format off
void kernel_main() {
    CircularBuffer buffer(0);
    DataflowBuffer entries(0);
    Semaphore flag(0);
    EITHER((buffer.wait_front(1)), (std::as_const(buffer).wait_front(1)))
    EITHER((buffer.pop_front(1)), (std::as_const(buffer).pop_front(1)))
    EITHER((buffer.reserve_back(1)), (std::as_const(buffer).reserve_back(1)))
    EITHER((entries.push_back(1)), (std::as_const(entries).push_back(1)))
    EITHER((flag.up(1)), (std::as_const(flag).up(1)))
    EITHER((std::as_const(flag).wait(1)), (std::as_const(flag).set(1)))
    EITHER((CircularBuffer(1).get_cb_id()), (constexpr CircularBuffer other(1)))
    EITHER((Noc(0).get_noc_id()), (constexpr Noc noc(0)))
    EITHER(((void)Scratchpad<uint32_t>{scratch::pages}), ((void)Scratchpad<uint32_t>{dfb::pages}))
}
// clang-format on
