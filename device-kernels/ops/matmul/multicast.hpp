// A row or a column of cores that all need the same items: one reads each, and multicasts it.
//
// Each receiver clears its `sent` and adds 1 to the sender's `room` when it has reserved an item,
// which is at the same address on every core. The sender then clears `room`, writes the item, and
// after it sets each receiver's `sent`. No count outlives an item, so the next command may have
// other cores.
#pragma once

#include "komorebi/device/km_worker.hpp"

class Multicast {
public:
    /// No multicast: this core reads for itself.
    Multicast() = default;

    /// Uses semaphores `2 * id` and `2 * id + 1`. The sender is the first core in the direction of
    /// this mover's NoC.
    Multicast(const km::Core& core, const km::Group& cores, uint32_t id)
        : receivers_(cores.size - 1),
          room_(get_semaphore(2 * id)),
          sent_(get_semaphore(2 * id + 1)) {
        const auto at = [&](uint32_t distance) {
            return km::member(cores, noc_index == 0 ? distance : receivers_ - distance);
        };
        const km_args_t& args = core.args();
        const auto x = [&](uint32_t core) {
            return km::column_x(args, (args.base + core) % args.columns);
        };
        const auto y = [&](uint32_t core) {
            return km::row_y(args, (args.base + core) / args.columns);
        };
        reads_ = at(0) == core.me();
        if (receivers_ > 0) {
            const uint32_t near = at(1), far = at(receivers_);
            to_ = reads_ ? get_noc_multicast_addr(x(near), y(near), x(far), y(far), 0)
                         : core.core_noc(at(0), room_);
        }
    }

    /// Whether this core is the one that reads from DRAM.
    bool reads() const { return reads_; }

    /// Sends or receives the first `bytes` of the item that is reserved in buffer `cb`. Returns
    /// false if a wait gave up.
    bool share(const km::Core& core, uint32_t cb, uint32_t pages, uint32_t bytes) const {
        if (receivers_ == 0) {
            return true;
        }
        if (!reads_) {
            noc_semaphore_set(km::l1(sent_), 0);
            km::target::fence();
            noc_semaphore_inc(to_, 1);
            return reaches(core, sent_, 1, {km::kWhereData, cb, pages, 0});
        }
        if (!reaches(core, room_, receivers_, {km::kWhereData, cb, pages, 1})) {
            return false;
        }
        noc_semaphore_set(km::l1(room_), 0);
        const uint32_t item = get_write_ptr(cb);
        noc_async_write_multicast(item, to_ | item, bytes, receivers_);
        // The semaphore uses another of the NoC's command buffers, and must not overtake the data.
        noc_async_writes_flushed();
        noc_semaphore_set(km::l1(sent_), 1);
        noc_semaphore_set_multicast(sent_, to_ | sent_, receivers_);
        noc_async_writes_flushed();
        return true;
    }

private:
    static bool reaches(const km::Core& core, uint32_t semaphore, uint32_t count,
                        const km::Wait& wait) {
        volatile tt_l1_ptr uint32_t* word = km::l1(semaphore);
        return core.await([=]() { return *word == count; }, wait);
    }

    bool reads_ = true;
    uint32_t receivers_ = 0;
    uint32_t room_ = 0, sent_ = 0;
    uint64_t to_ = 0;
};
