// Scans this core's share of the row with integer instructions, and receives the others' best.
#include <string.h>

#include "common/tiles.hpp"
#include "handlers.h"
#include "komorebi/device/km_reduce.hpp"

/// A number above 0 that rises with the float that has these bits.
KM_INLINE uint32_t order_of(uint32_t bits) {
    constexpr uint32_t kSign = 0x80000000, kInfinity = 0x7F800000;
    const uint32_t size = bits & ~kSign;
    return size > kInfinity ? ~0u : bits & kSign ? kSign - size : kSign + size;
}

static bool scan(const km::Reader& reader, const ArgMaxArgs& p, km::Partition pages) {
    uint32_t best = 0, best_index = 0;
    for (uint32_t done = 0; done < pages.len; done += kAtOnce) {
        const uint32_t page = pages.start + done, count = ops::smaller(kAtOnce, pages.len - done);
        ops::read_pages(p.x, page, count, get_write_ptr(kX));
        noc_async_read_barrier();
        km::target::fence();
        const auto* all = const_cast<const uint32_t*>(km::l1(get_write_ptr(kX)));
        const uint32_t end = ops::smaller(32 * (page + count), p.length);
        for (uint32_t first = 32 * page; first < end; first += 32, all += 32) {
            // The emulator checks each load from L1, and a copy only once.
            uint32_t words[32];
            memcpy(words, all, sizeof words);
            for (uint32_t element = 0; element < ops::smaller(32, end - first); element++) {
                if (const uint32_t order = order_of(words[element]); order > best) {
                    best = order, best_index = first + element;
                }
            }
        }
    }
    if (!reader.reserve(kBest, 1)) {
        return false;
    }
    volatile tt_l1_ptr uint32_t* found = km::l1(get_write_ptr(kBest));
    found[0] = best, found[1] = best_index;
    cb_push_back(kBest, 1);
    return true;
}

void kernel_main() {
    km::Reader reader;
    cb_reserve_back(kX, kAtOnce);
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerArgMax) {
            return;
        }
        const auto p = reader.arguments<ArgMaxArgs>(command);
        if (scan(reader, p, ops::share_of(p.x.pages, command, reader.me()))) {
            km::reduce_arrive(reader, command, {kArrivals, p.slots},
                              km::group_of(command, reader.me()), km::kReduceOwner);
        }
    });
}
