// Queued commands. Each gives only a number of cores, and runs on the first such range that is
// free. The host's request ring is another thing, in mailbox.hpp.
#pragma once

#include "ring.hpp"

namespace km::dispatch {

class Queue {
public:
    explicit Queue(const Mailbox& mailbox) : mailbox_(mailbox) {
        for (uint32_t index = 0; index < KM_QUEUE_SLOTS; index++) {
            order_[index] = index;
        }
    }

    bool empty() const { return waiting_ == 0; }
    bool full() const { return waiting_ == KM_QUEUE_SLOTS; }

    bool holds(uint32_t req) const {
        for (uint32_t place = 0; place < waiting_; place++) {
            if (mailbox_->queued[order_[place]].req == req) {
                return true;
            }
        }
        return false;
    }

    /// The queue must not be full.
    void push(const km_command_t& command, Origin origin) {
        const uint32_t index = order_[waiting_++];
        copy_command(mailbox_->queued[index].command, command);
        mailbox_->queued[index].req = origin.req;
        mailbox_->queued[index].after[0] = origin.tag;  // a queued command waits for no other
        overtaken_[index] = 0;
    }

    /// Issues the first command that fits, if any does.
    bool issue_one(Ring& ring) {
        for (uint32_t place = 0; place < waiting_ && place < kLookAhead && !ring.full(); place++) {
            km_request_t request = read_request(mailbox_->queued[order_[place]]);
            if (find_cores(ring, request.command)) {
                ring.issue(request.command, {request.req, request.after[0]});
                remove(place);
                return true;
            }
            if (overtaken_[order_[place]] == kMaxOvertakes) {
                break;
            }
        }
        return false;
    }

private:
    static constexpr uint32_t kLookAhead = 16;
    static constexpr uint32_t kMaxOvertakes = 1024;  // so that a wide command cannot starve

    /// Moves a command to the lowest cores of its program that nothing else is using.
    static bool find_cores(const Ring& ring, km_command_t& command) {
        const uint32_t range = Workers::range(program_of(command));
        const uint32_t cores = count(command);
        for (uint32_t first = 0; first + cores <= range >> 16;) {
            command.group = make_group(first, cores);
            const uint32_t conflict = ring.conflict(Workers::cores_of(command), true);
            if (conflict == 0) {
                return true;
            }
            first = (conflict & 0xFFFF) + (conflict >> 16) - (range & 0xFFFF);
        }
        return false;
    }

    void remove(uint32_t place) {
        for (uint32_t earlier = 0; earlier < place; earlier++) {
            overtaken_[order_[earlier]]++;
        }
        const uint8_t freed = order_[place];
        for (waiting_--; place < waiting_; place++) {
            order_[place] = order_[place + 1];
        }
        order_[waiting_] = freed;
    }

    const Mailbox& mailbox_;
    uint8_t
        order_[KM_QUEUE_SLOTS];  // the waiting commands, oldest first, and then the free entries
    uint16_t overtaken_[KM_QUEUE_SLOTS] = {};
    uint32_t waiting_ = 0;
};

}  // namespace km::dispatch
