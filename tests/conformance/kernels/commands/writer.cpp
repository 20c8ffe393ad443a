#include "handlers.h"
#include "komorebi/device/km_port.hpp"

auto tensor(uint32_t address, uint32_t page_bytes) {
    return TensorAccessor(TensorAccessorArgs<0>(), address, page_bytes);
}

bool store(const km::Writer& writer, uint32_t cb, uint32_t address, uint32_t page, uint32_t bytes) {
    if (!writer.wait_front(cb, 1, km::kBehindPort)) {
        return false;
    }
    noc_async_write_page(page, tensor(address, bytes), get_read_ptr(cb));
    noc_async_write_barrier();
    cb_pop_front(cb, 1);
    return true;
}

void echo(km::Writer& writer, const km_command_t& c, uint32_t seen) {
    const uint32_t me = writer.me(), scratch = get_write_ptr(kScratch);
    const uint32_t words[] = {c.a0,         c.a1,          c.a2, c.a3, c.a4, c.a5,
                              c.a6,         c.a7,          c.a8, c.a9, me,   km::first(c),
                              km::count(c), writer.arg(0), TAG,  seen};
    for (uint32_t index = 0; index < 16; index++) {
        km::l1(scratch)[index] = words[index];
    }
    invalidate_l1_cache();
    noc_async_write_page(me - km::first(c), tensor(c.a0, 64), scratch);
    noc_async_write_barrier();
    writer.result(c.a1 + me);
}

void slow_add(km::Writer& writer, const km_command_t& command) {
    for (const uint32_t start = km::wall(); km::wall() - start < command.a1;) {
    }
    const uint32_t scratch = get_write_ptr(kScratch);
    noc_async_read_page(0, tensor(command.a0, 64), scratch);
    noc_async_read_barrier();
    const uint32_t found = *km::l1(scratch);
    *km::l1(scratch) = found + command.a2;
    invalidate_l1_cache();
    noc_async_write_page(0, tensor(command.a0, 64), scratch);
    noc_async_write_barrier();
    writer.result(found);
}

void kernel_main() {
    km::Writer writer;
    uint32_t seen = 0;
    writer.run([&](const km_command_t& command) {
        const km::Group group = km::group_of(command, writer.me());
        seen++;
        switch (km::handler(command)) {
            case kHandlerEcho:
                echo(writer, command, seen);
                return true;
            case kHandlerSlowAdd:
                if (group.rank == 0) {
                    slow_add(writer, command);
                }
                return true;
            case kHandlerCopy: {
                const km::Partition share = km::partition(command.a3, group.rank, group.size);
                for (uint32_t page = share.start; page < share.start + share.len; page++) {
                    if (!store(writer, kPassing, command.a1, page, command.a2)) {
                        return false;
                    }
                }
                return true;
            }
            case kHandlerRing: {
                const uint32_t next = group.base + (group.rank + 1) % group.size;
                return km::emit(writer, command, {kRing, 1}, kLeaving, 1, next, 5, 0) &&
                       store(writer, kRing, command.a1, group.rank, 2048);
            }
            case kHandlerSum:
                return group.rank == 0 ? store(writer, kOutput, command.a1, command.a3, 2048)
                                       : km::reduce_emit(writer, command, {kArrival, kArrivalPages},
                                                         group, command.a2, kOutput, 1);
            case kHandlerStarve:
                return writer.wait_front(kOutput, 1);
            case kHandlerSpin:
                for (volatile uint32_t spins = 0;; spins = spins + 1) {
                }
        }
        return true;
    });
}
