#include "handlers.h"

constexpr uint32_t kTileBytes = 2048;

static void read(const WorkArgs& args, uint32_t me, uint32_t first) {
    DeviceZoneScopedN("read <\"&\">");
    for (uint32_t tile = first; tile < first + args.block; tile++) {
        const uint32_t page = me * args.apart + tile % args.distinct;
        noc_async_read(args.source.get_noc_addr(page),
                       get_write_ptr(kIn) + (tile - first) * kTileBytes, args.bytes,
                       (tile + tile / 8 + me) % 4 < args.quarters);
    }
    noc_async_read_barrier(0);
    noc_async_read_barrier(1);
}

/// Sends a block from core 0 to all the others, whose buffers have room for every block.
static void broadcast(const WorkArgs& args, uint32_t others, uint32_t sent) {
    const auto all = [&](uint32_t address) {
        return get_noc_multicast_addr(my_x[0], my_y[0], args.corner[0], args.corner[1], address);
    };
    const uint32_t block = get_write_ptr(kIn), count = get_semaphore(0);
    noc_async_write_multicast(block, all(block), args.block * kTileBytes, others);
    noc_async_write_barrier();
    noc_semaphore_set(km::l1(count), sent);
    noc_semaphore_set_multicast(count, all(count), others);
    noc_async_write_barrier();
}

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        const auto args = reader.arguments<WorkArgs>(command);
        const uint32_t me = reader.me(), others = km::group_of(command, me).size - 1;
        for (uint32_t first = 0; first < tiles_of(args, me); first += args.block) {
            cb_reserve_back(kIn, args.block);
            for (volatile uint32_t turn = 0; turn < args.turns; turn = turn + 1) {
            }
            if (args.corner[0] != 0 && me != 0) {
                noc_semaphore_wait_min(km::l1(get_semaphore(0)), first + args.block);
            } else if (!args.keeps || first < args.distinct) {
                read(args, me, first);
            }
            if (args.corner[0] != 0 && me == 0) {
                broadcast(args, others, first + args.block);
            }
            cb_push_back(kIn, args.block);
        }
    });
}
