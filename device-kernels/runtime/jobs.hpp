// Queued commands, which give a number of cores and take the first that are free.
#pragma once

#include "ring.hpp"

namespace km::dispatch {

class Jobs {
public:
    explicit Jobs(const Mailbox& mailbox) : mailbox_(mailbox) {
        for (uint32_t index = 0; index < KM_JOB_SLOTS; index++) {
            order_[index] = index;
        }
    }

    bool empty() const { return waiting_ == 0; }
    bool full() const { return waiting_ == KM_JOB_SLOTS; }

    bool holds(uint32_t req) const {
        for (uint32_t place = 0; place < waiting_; place++) {
            if (mailbox_->jobs[order_[place]].req == req) {
                return true;
            }
        }
        return false;
    }

    /// The queue must not be full.
    void push(const km_command_t& command, Origin origin) {
        const uint32_t index = order_[waiting_++];
        copy_command(mailbox_->jobs[index].command, command);
        mailbox_->jobs[index].req = origin.req;
        mailbox_->jobs[index].after[0] = origin.tag;  // a job has done its waiting
        overtaken_[index] = 0;
    }

    /// Issues the first job that fits, if any does.
    bool issue_one(Ring& ring) {
        for (uint32_t place = 0; place < waiting_ && place < kLookAhead && !ring.full(); place++) {
            km_request_t job = read_request(mailbox_->jobs[order_[place]]);
            if (find_cores(ring, job.command)) {
                ring.issue(job.command, {job.req, job.after[0]});
                remove(place);
                return true;
            }
            if (overtaken_[order_[place]] == kMostOvertakes) {
                break;
            }
        }
        return false;
    }

private:
    static constexpr uint32_t kLookAhead = 16;
    static constexpr uint32_t kMostOvertakes = 1024;  // so that a wide job cannot starve

    /// Moves a command to the lowest cores of its program that nothing else is using.
    static bool find_cores(const Ring& ring, km_command_t& command) {
        const uint32_t range = Workers::range(program_of(command));
        const uint32_t cores = count(command);
        for (uint32_t first = 0; first + cores <= range >> 16;) {
            command.group = make_group(first, cores);
            const uint32_t obstacle = ring.obstacle(Workers::cores_of(command), true);
            if (obstacle == 0) {
                return true;
            }
            first = (obstacle & 0xFFFF) + (obstacle >> 16) - (range & 0xFFFF);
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
    uint8_t order_[KM_JOB_SLOTS];  // the waiting jobs, oldest first, and then the free entries
    uint16_t overtaken_[KM_JOB_SLOTS] = {};
    uint32_t waiting_ = 0;
};

}  // namespace km::dispatch
