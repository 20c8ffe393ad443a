// The compute kernel's loop, written for a card's three processors: unpack, math and pack.
#pragma once

#include "komorebi/device/km_wait.hpp"

namespace km {

class Compute : public Waiter {
public:
    KM_INLINE Compute() : Waiter(kStCompute) {}

    /// Word `index` of the program's own arguments for this kernel and core.
    KM_INLINE uint32_t arg(uint32_t index) const {
        return get_arg_val<uint32_t>(KM_COMPUTE_ARGS + index);
    }

    /// Calls `body(command)` for each command that includes this core, oldest first. Returns when
    /// the run stops, a kernel of this core gives up, or the core switches to another program.
    ///
    /// On a card the body runs three times at once, each with its own locals, and all three must
    /// take the same branches. They meet before and after it.
    template <class Body>
    KM_RUNTIME void run(Body body) {
        target::fence();
        uint32_t number = block().compute_took + 1;
        target::meet();
        UNPACK((check_in()));
        km_command_t command;
        for (; next(number, command); number++) {
            body(static_cast<const km_command_t&>(command));
            target::leave_command();
            target::meet();
            PACK((target::publish(&block().compute_done, number)));
        }
    }

    /// Waits, for `times` wait limits, until `pages` pages of buffer `cb` are filled. False, on all
    /// three processors: the kernel gave up, and the body must return. It does so at once if the
    /// pages would pass the buffer's end.
    KM_RUNTIME bool wait_front(uint32_t cb, uint32_t pages,
                               [[maybe_unused]] uint32_t times = 1) const {
        uint32_t ok = 0;
        UNPACK((ok = await_pages(cb, pages, target::pages_to_end_at_front(cb),
                                 {kWhereComputeInput, cb, pages}, times)));
        if (!target::share_from_unpack(ok)) {
            return false;
        }
        cb_wait_front(cb, pages);
        return true;
    }

    /// Waits for room for `pages` pages in buffer `cb`. Only pack waits, so on a card only pack can
    /// get false; unpack and math go on.
    KM_RUNTIME bool reserve_back(uint32_t cb, uint32_t pages) const {
        bool ok = true;
        PACK((ok = await_room(cb, pages, target::pages_to_end_at_back(cb))));
        ok = target::share_from_pack(ok);
        if (ok) {
            cb_reserve_back(cb, pages);
        }
        return ok;
    }

private:
    KM_RUNTIME bool next([[maybe_unused]] uint32_t number, km_command_t& command) const {
        uint32_t slot = 0;
        UNPACK((slot = await_offer(number, block().compute_took, kWhereComputeIdle)));
        slot = target::share_from_unpack(slot);
        return slot < KM_RING_SLOTS && take(slot, command);
    }

    KM_RUNTIME bool await_room(uint32_t cb, uint32_t pages, uint32_t to_end) const {
        const auto ready = [&]() KM_LAMBDA { return target::pages_free(cb, pages); };
        return fits(cb, pages, to_end, kWhereComputeOutput) &&
               (target::pack_waits_alone() || await(ready, {kWhereComputeOutput, cb, pages}));
    }
};

}  // namespace km
