// Routed messages: compute on any rank sends small messages to any other, until none is left.
//
// This is for the compute kernel of a dynamic handler. The reader and the writer are the runtime's.
#pragma once

#include "komorebi/device/km_mail.hpp"

#ifdef COMPILE_FOR_TRISC

namespace km {

/// The index, for Compute::arg(), of the first of a dynamic program's own arguments.
constexpr uint32_t kMessagesCArgs = mail::kArgQuota + 1;

/// Some messages in L1, which are valid until Messages::done().
struct Packet {
    union {
        uint32_t count = 0;
        uint32_t n;  // an older name
    };
    uint32_t address = 0;
    uint32_t bytes = 0;

    KM_INLINE operator bool() const { return count != 0; }

    /// The words of message `index`. Word 0 is the runtime's.
    KM_INLINE volatile tt_l1_ptr uint32_t* operator[](uint32_t index) const {
        return l1(address + index * bytes);
    }
};

/// This core's part in one run. All three of compute's processors make the same calls.
class Messages {
public:
    KM_RUNTIME Messages(const Compute& compute, const km_command_t& command)
        : compute_(compute), sequence_(command.sequence), rank_(compute.me() - first(command)) {
        const bool routed = compute.block().exchange.routed != 0;
        if (!routed || mail::Layout::of(compute).handler != handler(command)) {
            UNPACK((
                compute.give_up(kGaveBadItem, {kWherePacket, handler(command)}, kCauseNotDynamic)));
            return;
        }
        layout_ = mail::Layout::of(compute);
        ranks_ = layout_.ranks(command);
        seeding_ = !counter();
        quota_ = counter() ? 0 : compute.arg(mail::kArgQuota);
        posted_ = layout_.counters().posted;
        handled_ = layout_.counters().handled;
        open_ = true;
    }

    Messages(const Messages&) = delete;

    KM_INLINE uint32_t rank() const { return rank_; }
    /// The ranks that send and receive: the group without its counter cores.
    KM_INLINE uint32_t count() const { return ranks_; }
    /// Whether this is one of the group's last cores, which have no messages.
    KM_INLINE bool counter() const { return rank_ >= ranks_; }

    /// True on a message rank until seeded() or the first next(): the time for the first sends.
    KM_INLINE bool seeding() const { return seeding_; }
    KM_INLINE void seeded() { seeding_ = false; }

    /// The sends that this core has left.
    KM_INLINE uint32_t quota() const { return quota_; }

    /// Sends a copy of a new message, for one of this core's quota. False: it has none, and nothing
    /// was sent. Word 0 is not carried.
    KM_RUNTIME bool send(uint32_t rank, const volatile uint32_t* message) {
        if (!exists(rank) || quota_ == 0) {
            return false;
        }
        quota_--;
        forward(rank, message);
        return true;
    }

    /// The same, but with no quota left the kernel gives up, and next() has no more messages.
    KM_RUNTIME bool send_or_give_up(uint32_t rank, const volatile uint32_t* message) {
        if (quota_ == 0 && exists(rank)) {
            UNPACK((compute_.give_up(kGaveBadItem, {kWhereOutbox},
                                     counter() ? kCauseOutsideRun : kCauseNoQuota)));
        }
        return send(rank, message);
    }

    /// Sends a copy of a message that this core has received, changed or not. It needs no quota.
    KM_RUNTIME void forward(uint32_t rank, [[maybe_unused]] const volatile uint32_t* message) {
        if (!exists(rank)) {
            return;
        }
        if (counter() || !open_) {
            UNPACK((compute_.give_up(kGaveBadItem, {kWhereOutbox}, kCauseOutsideRun)));
            return;
        }
        UNPACK((post(rank, message)));
    }

    /// Ends the life of a message that this core has received, and adds 1 to this core's quota.
    KM_INLINE void consume() { quota_++; }

    /// Waits for 1 to 32 messages. The packet is empty once the run has ended or this core has
    /// stopped, and the body must keep calling this until then.
    KM_RUNTIME Packet next() {
        seeding_ = false;
        Packet packet;
        if (open_) {
            uint32_t count = 0;
            UNPACK((count = await_messages()));
            packet.count = held_ = target::share_from_unpack(count);
            packet.address = layout_.ring(handled_);
            packet.bytes = layout_.bytes;
            open_ = held_ != 0;
            target::touch(packet.address, held_ * layout_.bytes);
        }
        return packet;
    }

    /// Frees the packet that next() gave, once all three processors have called this.
    KM_RUNTIME void done(const Packet& packet) {
        if (packet.count != 0 && held_ != 0) {
            target::meet();
            handled_ += held_;
            held_ = 0;
            UNPACK((target::publish(&layout_.counters().handled, handled_)));
        }
    }

    /// Waits for nothing but the stop flag, to test how a hang is reported.
    KM_RUNTIME bool wait_stop() const {
        UNPACK((compute_.await([]() KM_LAMBDA { return false; }, {kWhereStall}, 0)));
        target::meet();
        return compute_.stop();
    }

private:
    KM_RUNTIME bool exists(uint32_t rank) const {
        if (rank >= ranks_) {
            UNPACK((compute_.give_up(kGaveBadItem, {kWhereOutbox, rank, ranks_}, kCauseNoRank)));
        }
        return rank < ranks_;
    }

    KM_RUNTIME void post(uint32_t rank, const volatile uint32_t* message) {
        volatile mail::Counters& counters = layout_.counters();
        const auto room = [&]() KM_LAMBDA { return posted_ - counters.sent < KM_MAIL_RING; };
        if (compute_.await(room, {kWhereOutbox})) {
            target::charge(cost::kMailPost);
            layout_.copy(layout_.outbox(posted_), message);
            *l1(layout_.outbox(posted_)) = rank;
            target::publish(&counters.posted, ++posted_);
        }
    }

    KM_RUNTIME uint32_t await_messages() const {
        if (held_ != 0) {
            return compute_.give_up(kGaveBadItem, {kWherePacket, held_}, kCausePacketHeld);
        }
        volatile mail::Counters& counters = layout_.counters();
        const auto ready = [&]() KM_LAMBDA {
            return !compute_.stop() &&
                   (counters.delivered != handled_ || counters.ended.value == sequence_);
        };
        target::charge(cost::kMailPacket);
        target::fence();
        if (counters.delivered == handled_) {
            target::publish(&counters.waiting, mail::waiting_after(handled_));
        }
        const uint32_t count =
            compute_.await(ready, {kWherePacket}, 0) ? counters.delivered - handled_ : 0;
        if (count == 0) {
            counters.waiting = 0;
        }
        const uint32_t to_end = KM_MAIL_RING - handled_ % KM_MAIL_RING;
        const uint32_t limit = to_end < KM_MAIL_PAGE ? to_end : uint32_t{KM_MAIL_PAGE};
        return count < limit ? count : limit;
    }

    const Compute& compute_;
    mail::Layout layout_;
    uint32_t sequence_;
    uint32_t rank_;
    uint32_t ranks_ = 0;
    uint32_t quota_ = 0;
    uint32_t posted_ = 0;  // only unpack's copy moves
    uint32_t handled_ = 0;
    uint32_t held_ = 0;
    bool seeding_ = false;
    bool open_ = false;
};

}  // namespace km

#endif
