#include "handlers.h"
#include "komorebi/device/km_worker.hpp"

static void bump(km::Writer& writer, const km_command_t& command) {
    const auto args = writer.arguments<BumpArgs>(command);
    const km::Group group = km::group_of(command, writer.me());
    const auto [start, rows] = km::partition(args.source.pages, group.rank, group.size);
    const uint32_t address = get_write_ptr(kRow);
    volatile tt_l1_ptr uint32_t* words = km::l1(address);
    const union {
        double real;
        uint32_t halves[2];
    } note{args.note};
    for (uint32_t row = start; row < start + rows; row++) {
        noc_async_read_page(row, args.source, address);
        noc_async_read_barrier();
        words[0] = words[0] + (args.twice ? 2 : 1) * args.amount;
        words[1] = note.halves[0], words[2] = note.halves[1];
        if (row == 0) {
            writer.result(words[0] >= args.limit ? 256 : 0);
        }
        noc_async_write_page(row, args.result, address);
        noc_async_write_barrier();
    }
}

static bool fail(const km::Writer& writer, const FailArgs& args) {
    if (args.how == kWrite) {
        noc_async_write_page(0, args.source, get_write_ptr(kRow));
        noc_async_write_barrier();
    }
    while (args.how == kDawdle && km::wall64() != 0) {
    }
    return args.how != kDeadlock || writer.wait_front(kRow, 1);
}

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerBump) {
            bump(writer, command);
        }
        return km::handler(command) != kHandlerFail ||
               fail(writer, writer.arguments<FailArgs>(command));
    });
}
