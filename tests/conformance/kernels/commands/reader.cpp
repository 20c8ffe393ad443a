#include "handlers.h"
#include "komorebi/device/km_port.hpp"

bool fetch(const km::Reader& reader, uint32_t address, uint32_t page, uint32_t bytes, uint32_t cb) {
    if (!reader.reserve(cb, 1)) {
        return false;
    }
    const auto source = TensorAccessor(TensorAccessorArgs<0>(), address, bytes);
    noc_async_read_page(page, source, get_write_ptr(cb));
    noc_async_read_barrier();
    cb_push_back(cb, 1);
    return true;
}

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        const km::Group group = km::group_of(command, reader.me());
        switch (km::handler(command)) {
            case kHandlerCopy: {
                const km::Partition share = km::partition(command.a3, group.rank, group.size);
                for (uint32_t page = share.start; page < share.start + share.len; page++) {
                    if (!fetch(reader, command.a0, page, command.a2, kPassing)) {
                        return;
                    }
                }
                return;
            }
            case kHandlerRing:
                if (fetch(reader, command.a0, group.rank, 2048, kLeaving)) {
                    km::arrive(reader, command, {kRing, 1}, 5, 1);
                }
                return;
            case kHandlerSum:
                if (fetch(reader, command.a0, group.rank, 2048, kOwn)) {
                    km::reduce_arrive(reader, command, {kArrival, kArrivalPages}, group,
                                      command.a2);
                }
                return;
            case kHandlerBadItem:
                if (group.rank == group.size - 1) {
                    reader.reserve(kOwn, 3);
                }
                return;
        }
    });
}
