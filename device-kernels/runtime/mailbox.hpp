// The dispatcher's side of the three rings that it shares with the host.
#pragma once

#include "komorebi/device/km_command.hpp"

namespace km::dispatch {

/// Copies a request out of its ring.
KM_INLINE km_request_t read_request(const volatile km_request_t& from) {
    km_request_t request;
    copy_command(request.command, from.command);
    request.req = from.req;
    for (uint32_t index = 0; index < KM_AFTER; index++) {
        request.after[index] = from.after[index];
    }
    return request;
}

class Mailbox {
public:
    explicit Mailbox(uint32_t address)
        : memory_(reinterpret_cast<volatile km_mailbox_t*>(target::l1(address))),
          address_(address) {}

    volatile km_mailbox_t* operator->() const { return memory_; }

    /// The L1 address of a byte of the mailbox.
    uint32_t address(uint32_t offset) const { return address_ + offset; }

    bool has_request() const { return memory_->requests_sent != taken_; }

    /// The oldest request that has not been popped.
    km_request_t front() const {
        target::fence();
        return read_request(memory_->requests[taken_ % KM_HOST_SLOTS]);
    }

    void pop() { taken_++; }

    /// Flags a start that has not been popped, so that it ends as soon as it begins.
    void mark_cancelled(uint32_t req) const {
        target::fence();
        for (uint32_t next = taken_; next != memory_->requests_sent; next++) {
            volatile km_request_t& request = memory_->requests[next % KM_HOST_SLOTS];
            if (request.req == req) {
                request.command.hdr = request.command.hdr | make_hdr(0, KM_FLAG_CANCELLED, 0);
            }
        }
    }

    /// Notes can outnumber requests, so a note must wait for room.
    bool has_room_for_note() const { return noted_ - memory_->notes_taken < KM_NOTE_SLOTS; }

    /// The note that post_note() will post.
    volatile km_note_t& next_note() const { return memory_->notes[noted_ % KM_NOTE_SLOTS]; }

    void post_note(uint32_t req, uint32_t kind, uint32_t value) {
        volatile km_note_t& note = next_note();
        note.req = req, note.kind = kind, note.value = value;
        target::publish(&memory_->notes_posted, ++noted_);
        target::publish(&memory_->progress, ++progress_);
    }

    /// Lets the host's load return.
    void announce_ready() { target::publish(&memory_->progress, ++progress_); }

    /// Posts an event. There is room for one for each request that the host may have open.
    void post(const km_event_t& event) {
        volatile km_event_t& to = memory_->events[posted_ % KM_EVENT_SLOTS];
        to.req = event.req, to.kind = event.kind, to.sequence = event.sequence;
        to.group = event.group, to.result = event.result, to.slot = event.slot;
        to.cycles_low = event.cycles_low, to.cycles_high = event.cycles_high;
        target::publish(&memory_->events_posted, ++posted_);
        target::publish(&memory_->progress, ++progress_);
    }

    /// Posts the event that ends the run, and wakes the host whatever it waits for.
    void post_last(const km_event_t& event) {
        progress_ += KM_PROGRESS_ENDED;
        post(event);
    }

private:
    volatile km_mailbox_t* memory_;
    uint32_t address_;
    uint32_t taken_ = 0;
    uint32_t posted_ = 0;
    uint32_t noted_ = 0;
    uint32_t progress_ = 0;
};

}  // namespace km::dispatch
