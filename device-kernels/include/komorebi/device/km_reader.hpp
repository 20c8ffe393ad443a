// The reader's loop. It finds each command in its core's slots, and offers it to the other kernels.
#pragma once

#include "komorebi/device/km_core.hpp"

namespace km {

class Reader : public Core {
public:
    KM_INLINE Reader() : Core(kStReader) {}

    /// Calls `body(command)` for each command that includes this core, oldest first. Returns when
    /// the run stops, a kernel of this core gives up, or the core switches to another program.
    /// What `body` returns is ignored.
    template <class Body>
    KM_RUNTIME void run(Body body) {
        check_in();
        km_command_t command;
        const uint32_t first = block().offered + 1;
        for (uint32_t number = first; next(number, number == first, command); number++) {
            body(static_cast<const km_command_t&>(command));
            target::leave_command();
            if (args().shared) {
                // Nothing may still be on its way to a core when that switches.
                noc_async_write_barrier();
                noc_async_atomic_barrier();
            }
            target::publish(&block().reader_done, number);
        }
        leave();
    }

    /// Waits for nothing but the stop flag, to test how a hang is reported.
    KM_RUNTIME bool wait_stop(const km_command_t&) const {
        await([]() KM_LAMBDA { return false; }, {kWhereStall}, 0);
        return stop();
    }

private:
    KM_RUNTIME bool next(uint32_t number, bool cold, km_command_t& command) const {
        volatile km_control_t& control = block();
        uint32_t slot = KM_RING_SLOTS;
        const auto arrived = [&]()
                                 KM_LAMBDA { return !stop() && (slot = oldest()) < KM_RING_SLOTS; };
        const auto taken = [&]() KM_LAMBDA {
            return control.compute_took == number - 1 && control.writer_took == number - 1;
        };
        if (!await(arrived, {kWhereNext}, 0, watch(control.ring, sizeof control.ring)) ||
            !await(taken, {kWhereHandOver}, 0,
                   watch(&control.compute_took, 2 * sizeof(uint32_t)))) {
            return false;
        }
        // An older command may have landed behind the first scan, but not behind this one too.
        target::fence();
        slot = oldest();
        target::charge(cost::kScan + (cold ? cost::kColdStart : 0));
        control.seen[slot] = control.ring[slot].sequence;
        control.offered_slot = slot;
        target::publish(&control.offered, number);
        return take(slot, command);
    }

    /// The slot of the oldest command that has arrived whole and is new, or KM_RING_SLOTS.
    KM_RUNTIME uint32_t oldest() const {
        volatile km_control_t& control = block();
        uint32_t found = KM_RING_SLOTS;
        uint32_t found_sequence = 0;
        for (uint32_t slot = 0; slot < args().depth; slot++) {
            const uint32_t sequence = control.ring[slot].sequence;
            if (sequence != control.seen[slot] && KM_LANDED(&control.ring[slot]) &&
                (found == KM_RING_SLOTS || newer(found_sequence, sequence))) {
                found = slot;
                found_sequence = sequence;
            }
        }
        return found;
    }
};

}  // namespace km
