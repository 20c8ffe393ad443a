// Transposing, broadcasts and reductions.
#include "api/compute/bcast.h"
#include "api/compute/reduce.h"
#include "api/compute/transpose.h"
#include "send.h"

template <PoolType type, ReduceDim dim>
void send_reduced() {
    reduce_init<type, dim>(kA, kOnes, kOutput);
    send([] { reduce_tile<type, dim>(kA, kOnes, 0, 0, 0); });
    reduce_uninit();
}

void kernel_main() {
    compute_kernel_hw_startup(kA, kB, kOutput);
    cb_wait_front(kA, 2);
    cb_wait_front(kB, 2);
    cb_wait_front(kOnes, 1);
    send_reduced<PoolType::SUM, ReduceDim::REDUCE_COL>();
    send_reduced<PoolType::SUM, ReduceDim::REDUCE_ROW>();
    send_reduced<PoolType::MAX, ReduceDim::REDUCE_COL>();
    send_reduced<PoolType::MAX, ReduceDim::REDUCE_SCALAR>();
    transpose_init(kA);
    send([] { transpose_tile(kA, 1, 0); });
    sub_bcast_rows_init(kA, kB);
    send([] { sub_tiles_bcast_rows(kA, kB, 0, 1, 0); });
    mul_bcast_cols_init(kA, kB);
    send([] { mul_tiles_bcast_cols(kA, kB, 0, 1, 0); });
    add_bcast_scalar_init(kA, kB);
    send([] { add_tiles_bcast_scalar(kA, kB, 0, 1, 0); });
}
