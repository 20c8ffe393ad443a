// The commands in flight. Each holds one slot of the ring that every worker has.
//
// A command whose cores must switch first is held in its slot, and the switch is sent in its place.
// It follows once every core has started the program, so none can write into a core that has not.
#pragma once

#include <stddef.h>

#include "komorebi/device/km_cost.hpp"
#include "mailbox.hpp"
#include "residents.hpp"

namespace km::dispatch {

using Origin = km_origin_t;

class Ring {
public:
    Ring(const Workers& workers, const Mailbox& mailbox)
        : workers_(workers),
          mailbox_(mailbox),
          deadline_(get_arg_val<uint32_t>(kArgDeadlineLow) |
                    uint64_t{get_arg_val<uint32_t>(kArgDeadlineHigh)} << 32) {}

    bool empty() const { return busy_ == 0; }
    bool full() const { return busy_ == (1u << workers_.args().depth) - 1; }

    const Residents& residents() const { return residents_; }

    bool needs_switch(const km_command_t& command) const {
        return workers_.args().shared &&
               !residents_.run(program_of(command), Workers::cores_of(command));
    }

    /// Whether a request is in flight.
    bool holds(uint32_t req) const {
        return find([&](uint32_t slot) { return mailbox_->origins[slot].req == req; }) <
               KM_RING_SLOTS;
    }

    /// The cores of a command in flight that conflicts with a new one on `cores`, or 0. With
    /// `alone`, any overlap is a conflict; otherwise only one with an exclusive command.
    uint32_t conflict(uint32_t cores, bool alone) const {
        const uint32_t slot = find([&](uint32_t slot) {
            const InFlight& flight = in_flight_[slot];
            return (alone || flight.exclusive || flight.switching) &&
                   groups_overlap(flight.cores, cores);
        });
        return slot < KM_RING_SLOTS ? in_flight_[slot].cores : 0;
    }

    /// Sends a command in the lowest free slot. The ring must not be full, and if the command needs
    /// a switch, nothing may be in flight on its cores.
    ///
    /// A copy in each caller would nearly double the dispatcher's code, and its time to compile.
    __attribute__((noinline)) void issue(const km_command_t& command, Origin origin) {
        uint32_t slot = 0;
        while (busy_ >> slot & 1) {
            slot++;
        }
        busy_ |= 1u << slot;
        mailbox_->origins[slot].req = origin.req, mailbox_->origins[slot].tag = origin.tag;
        InFlight& flight = in_flight_[slot];
        flight.cores = Workers::cores_of(command);
        flight.exclusive = flags(command) & KM_FLAG_EXCLUSIVE;
        flight.switching = needs_switch(command);
        flight.started = target::now();
        target::charge(cost::kIssue);
        if (flags(command) & KM_FLAG_BLOCK) {
            target::charge(cost::kBlock);
            target::fence();
            workers_.write(flight.cores, command.land1,
                           sizeof(km_control_t) + slot * Workers::block_bytes(), command.land2);
        }
        if (flight.switching) {
            begin_switch(command, slot);
        } else {
            dispatch(command, slot);
        }
    }

    /// Writes a command into a slot of its cores' rings.
    void send(km_command_t command, uint32_t slot) {
        // Its block must land first, and so must the command before, or a core could run the two
        // out of order.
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

    /// On a target that needs it, lets the cores of each switch start their next program. Nothing
    /// tells when a core is ready for that, so this is repeated until all have reported. The held
    /// command is sent only after these writes have landed, so none reaches a core that has exited.
    void restart_cores() const {
        if constexpr (target::kRestartWord != 0) {
            for (uint32_t slot = 0; workers_.args().shared && busy_ >> slot != 0; slot++) {
                if (in_flight_[slot].switching) {
                    noc_async_write_barrier();  // keeps them from piling up
                    workers_.write_l1(in_flight_[slot].cores, target::kRestartWord,
                                      target::kRestartWord, sizeof(uint32_t));
                }
            }
        }
    }

    /// Frees the slot of the oldest command that all its cores have reported, and describes it.
    bool retire(km_event_t& event, uint32_t& tag) {
        uint32_t slot = reported();
        for (; slot < KM_RING_SLOTS && in_flight_[slot].switching; slot = reported()) {
            end_switch(slot);
        }
        if (slot == KM_RING_SLOTS) {
            return false;
        }
        target::charge(cost::kRetire);
        event = describe(slot, KM_EVENT_DONE);
        tag = mailbox_->origins[slot].tag;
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
        return {mailbox_->origins[slot].req,
                kind,
                mailbox_->sent[slot].sequence,
                mailbox_->sent[slot].group,
                kind == KM_EVENT_DONE ? mailbox_->results[slot].value : mailbox_->sent[slot].hdr,
                static_cast<uint32_t>(cycles),
                static_cast<uint32_t>(cycles >> 32),
                kind == KM_EVENT_DONE ? slot : slot | mailbox_->origins[slot].tag << 8};
    }

private:
    struct InFlight {
        uint64_t started;
        uint32_t cores;
        uint32_t reports;  // the slot's counter when this command is done; it is never reset
        bool exclusive, switching;
    };

    void dispatch(const km_command_t& command, uint32_t slot) {
        in_flight_[slot].reports += count(command);
        send(command, slot);
        target::command_issued(sequence_);
    }

    void begin_switch(km_command_t command, uint32_t slot) {
        copy_command(mailbox_->held[slot], command);
        const uint32_t program = program_of(command), cores = in_flight_[slot].cores;
        command.hdr = KM_HANDLER_SWITCH | program << 24;
        dispatch(command, slot);
        // These need to land only before the held command does.
        workers_.write(cores, mailbox_.address(offsetof(km_mailbox_t, zeros)),
                       offsetof(km_control_t, exchange), sizeof(km_exchange_t));
        residents_.assign(program, cores);
        target::charge(cost::kSwitch);
    }

    void end_switch(uint32_t slot) {
        target::charge(cost::kRetire);
        target::now();  // a trace takes its times from the dispatcher's own readings
        target::command_ended(mailbox_->sent[slot].sequence);
        target::charge(cost::kSwitch);
        in_flight_[slot].switching = false;
        km_command_t command;
        copy_command(command, mailbox_->held[slot]);
        dispatch(command, slot);
    }

    /// The oldest slot that all its cores have reported, or KM_RING_SLOTS.
    uint32_t reported() const {
        return find([&](uint32_t slot) {
            return mailbox_->reports[slot].value == in_flight_[slot].reports;
        });
    }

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
    Residents residents_;
    InFlight in_flight_[KM_RING_SLOTS] = {};
    uint32_t busy_ = 0;
    uint32_t sequence_ = 0;
};

}  // namespace km::dispatch
