// The vector unit, with A's two tiles and B's first in registers 0, 1 and 2.
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/fill.h"
#include "api/compute/tile_move_copy.h"
#include "send.h"

void load() {
    copy_init(kA);
    copy_tile(kA, 0, 0);
    copy_tile(kA, 1, 1);
    copy_init(kB);
    copy_tile(kB, 0, 2);
}

void kernel_main() {
    compute_kernel_hw_startup(kA, kOutput);
    cb_wait_front(kA, 2);
    cb_wait_front(kB, 2);
    // Every order of three registers, equal ones included. The other two must be left alone.
    constexpr uint8_t kOrders[13][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1},
                                        {2, 1, 0}, {0, 1, 0}, {0, 1, 1}, {1, 0, 0}, {1, 0, 1},
                                        {0, 0, 1}, {1, 1, 0}, {2, 2, 2}};
    for (const auto& order : kOrders) {
        const auto subtract = [&] {
            load();
            sub_binary_tile_init();
            sub_binary_tile(order[0], order[1], order[2]);
        };
        send(subtract, 0, 3);
    }
    const auto others = [] {
        load();
        add_binary_tile_init();
        add_binary_tile(2, 0, 3);
        mul_binary_tile_init();
        mul_binary_tile(1, 0, 2);
        fill_tile_init();
        fill_tile(1, -2.5f);
    };
    send(others, 1, 3);
}
