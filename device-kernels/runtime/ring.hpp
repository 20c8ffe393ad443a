// The commands in flight. Each holds one slot of the ring that every worker has.
#pragma once

#include <stddef.h>

#include "komorebi/device/km_cost.hpp"
#include "mailbox.hpp"
#include "workers.hpp"

namespace km::dispatch {

/// Where a command came from.
struct Origin {
    uint32_t req;
    uint32_t tag;  // its owner | the owner's label for it << 8
};

class Ring {
public:
    Ring(const Workers& workers, const Mailbox& mailbox)
        : workers_(workers),
          mailbox_(mailbox),
          deadline_(get_arg_val<uint32_t>(kArgDeadlineLow) |
                    uint64_t{get_arg_val<uint32_t>(kArgDeadlineHigh)} << 32) {}

    bool empty() const { return busy_ == 0; }
    bool full() const { return busy_ == (1u << workers_.args().depth) - 1; }

    /// Whether a request is in flight.
    bool holds(uint32_t req) const {
        return find([&](uint32_t slot) { return in_flight_[slot].origin.req == req; }) <
               KM_RING_SLOTS;
    }

    /// The cores of a command in flight that conflicts with a new one on `cores`, or 0. With
    /// `alone`, any overlap is a conflict; otherwise only one with an exclusive command.
    uint32_t conflict(uint32_t cores, bool alone) const {
        const uint32_t slot = find([&](uint32_t slot) {
            const InFlight& flight = in_flight_[slot];
            return (alone || flight.exclusive) && groups_overlap(flight.cores, cores);
        });
        return slot < KM_RING_SLOTS ? in_flight_[slot].cores : 0;
    }

    /// Sends a command in the lowest free slot. The ring must not be full.
    void issue(const km_command_t& command, Origin origin) {
        uint32_t slot = 0;
        while (busy_ >> slot & 1) {
            slot++;
        }
        busy_ |= 1u << slot;
        InFlight& flight = in_flight_[slot];
        flight.origin = origin;
        flight.cores = Workers::cores_of(command);
        flight.reports += count(command);
        flight.exclusive = flags(command) & KM_FLAG_EXCLUSIVE;
        flight.started = target::now();
        target::charge(cost::kIssue);
        send(command, slot);
        target::command_issued(sequence_);
    }

    /// Writes a command into a slot of its cores' rings.
    void send(km_command_t command, uint32_t slot) {
        // The command before must land first, or a core could run the two out of order.
        noc_async_write_barrier();
        sequence_ += sequence_ + 1 == 0 ? 2 : 1;
        command.sequence = command.land1 = command.land2 = command.land3 = sequence_;
        command.hdr |= make_hdr(0, 0, slot);
        copy_command(mailbox_->sent[slot], command);
        target::fence();
        const uint32_t offset = slot * sizeof(km_command_t);
        workers_.write(Workers::cores_of(command),
                       mailbox_.address(offsetof(km_mailbox_t, sent) + offset),
                       offsetof(km_control_t, ring) + offset, sizeof(km_command_t));
    }

    /// Frees the slot of the oldest command that all its cores have reported, and describes it.
    bool retire(km_event_t& event, uint32_t& tag) {
        const uint32_t slot = find([&](uint32_t slot) {
            return mailbox_->reports[slot].value == in_flight_[slot].reports;
        });
        if (slot == KM_RING_SLOTS) {
            return false;
        }
        target::charge(cost::kRetire);
        event = describe(slot, KM_EVENT_DONE);
        tag = in_flight_[slot].origin.tag;
        target::command_ended(event.sequence);
        busy_ &= ~(1u << slot);
        target::charge(cost::kEvent);
        return true;
    }

    /// The slot of the oldest command, whose deadline comes first, or KM_RING_SLOTS.
    uint32_t oldest() const {
        return find([](uint32_t) { return true; });
    }

    /// The cycle at which the command in a slot is late.
    uint64_t due(uint32_t slot) const {
        return slot < KM_RING_SLOTS && deadline_ != 0 ? in_flight_[slot].started + deadline_
                                                      : ~uint64_t{0};
    }

    km_event_t describe(uint32_t slot, uint32_t kind) const {
        target::fence();
        const uint64_t cycles = target::now() - in_flight_[slot].started;
        return {in_flight_[slot].origin.req,
                kind,
                mailbox_->sent[slot].sequence,
                mailbox_->sent[slot].group,
                kind == KM_EVENT_DONE ? mailbox_->results[slot].value : mailbox_->sent[slot].hdr,
                static_cast<uint32_t>(cycles),
                static_cast<uint32_t>(cycles >> 32),
                kind == KM_EVENT_DONE ? slot : slot | in_flight_[slot].origin.tag << 8};
    }

private:
    struct InFlight {
        uint64_t started;
        Origin origin;
        uint32_t cores;
        uint32_t reports;  // the slot's counter when this command is done; it is never reset
        bool exclusive;
    };

    /// The oldest busy slot that passes a test, or KM_RING_SLOTS.
    template <class Test>
    uint32_t find(Test test) const {
        uint32_t found = KM_RING_SLOTS;
        for (uint32_t slot = 0; busy_ >> slot != 0; slot++) {
            if ((busy_ >> slot & 1) && test(slot) &&
                (found == KM_RING_SLOTS || in_flight_[slot].started < in_flight_[found].started)) {
                found = slot;
            }
        }
        return found;
    }

    const Workers& workers_;
    const Mailbox& mailbox_;
    const uint64_t deadline_;
    InFlight in_flight_[KM_RING_SLOTS] = {};
    uint32_t busy_ = 0;
    uint32_t sequence_ = 0;
};

}  // namespace km::dispatch
