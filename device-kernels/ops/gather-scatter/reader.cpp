// Reads each item's route, and then its points, its table and the segments that it sums.
#include "common/fields.hpp"
#include "handlers.h"

/// Reads an item into buffer `cb`, and its table of one kind into `tables`. With `outboxes`, its
/// segments follow it.
template <class Args>
static bool fetch(const km::Reader& reader, const Args& a, uint32_t item, const km::In* outboxes) {
    const uint32_t cb = outboxes ? kSources : kInput, tables = outboxes ? kSumTables : kPackTables;
    noc_async_read_page(item, a.routes, get_write_ptr(kRoute));
    noc_async_read_barrier();
    km::target::fence();
    if (!reader.reserve(cb, 1) || !reader.reserve(tables, 1)) {
        return false;
    }
    const volatile tt_l1_ptr uint32_t* const route = km::l1(get_write_ptr(kRoute));
    noc_async_read_page(route[outboxes ? kSumTable : kPackTable], a.tables, get_write_ptr(tables));
    ops::start_read(a.x, ops::Item(a.x, item, a.item_bytes), cb);
    const uint32_t segments = outboxes ? route[kSegments] : 0;
    for (uint32_t segment = 0, to = get_write_ptr(cb) + a.item_bytes; segment < segments;
         segment++) {
        const uint32_t word = kFirstSegment + 3 * segment, bytes = route[word + 2];
        noc_async_read(outboxes->get_noc_addr(route[word], route[word + 1]), to, bytes);
        to += bytes;
    }
    noc_async_read_barrier();
    cb_push_back(tables, 1);
    cb_push_back(cb, 1);
    return true;
}

template <class Args>
static void fetch_share(const km::Reader& reader, const km_command_t& command, const Args& a,
                        const km::In* outboxes) {
    const km::Partition share = ops::share_of(a.items, command, reader.me());
    for (uint32_t index = 0;
         index < share.len && fetch(reader, a, share.start + index, outboxes);) {
        index++;
    }
}

void kernel_main() {
    km::Reader reader;
    cb_reserve_back(kRoute, 1);
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerPack) {
            fetch_share(reader, command, reader.arguments<PackArgs>(command), nullptr);
        } else if (km::handler(command) == kHandlerSum) {
            const auto s = reader.arguments<SumArgs>(command);
            fetch_share(reader, command, s, &s.outboxes);
        }
    });
}
