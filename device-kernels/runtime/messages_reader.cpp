// The reader of a dynamic program: it takes in messages whatever compute does, so that no sender
// waits for a receiver's compute, and it finds the end of a run.
//
// The end is detected by Dijkstra and Scholten's algorithm. A busy rank defers one acknowledgement:
// at first to the first counter core, and later to the sender of the message that woke it. It sends
// that acknowledgement once it is idle: compute waits, no message waits for compute, and all that
// it sent is acknowledged. So the deferred acknowledgements form a tree over every busy rank and
// every message in flight, and the run has ended when all ranks have acknowledged the counter core.
#include "backlog.hpp"

namespace km::mail {

class Receiver {
public:
    explicit Receiver(const Reader& reader)
        : reader_(reader),
          layout_(Layout::of(reader)),
          backlog_(reader, layout_),
          slots_(reader.arg(kArgSlots)),
          words_((reader.args().cores + kCoresInWord - 1) / kCoresInWord) {
        for (uint32_t word = 0; word < sizeof(Counters) / 4; word++) {
            l1(layout_.address)[word] = 0;
        }
        target::publish(&reader.block().exchange.routed, 1);
    }

    void serve(const km_command_t& command) {
        if (handler(command) != layout_.handler) {
            return;
        }
        const uint32_t ranks = layout_.ranks(command), rank = reader_.me() - first(command);
        if (ranks == 0 || !(flags(command) & KM_FLAG_EXCLUSIVE)) {
            reader_.give_up(kGaveBadItem, {kWhereRoute, count(command), layout_.counter_cores},
                            kCauseRunGroup);
        } else if (rank < ranks) {
            receive(command, first(command) + ranks);
        } else if (rank == ranks) {
            await_end(command, ranks);
        }
    }

private:
    void receive(const km_command_t& command, uint32_t counter_core) {
        volatile km_control_t& control = reader_.block();
        defer_acknowledgement(counter_core, offsetof(Counters, idle_ranks), 1);
        const auto ended = [&] { return layout_.counters().ended.value == command.sequence; };
        const auto returned = [&] { return control.compute_done == control.offered; };
        const auto ready = [&] {
            return !reader_.stop() && (has_mail() || backlog_.can_refill() || can_acknowledge() ||
                                       ended() || returned());
        };
        while (reader_.await(ready, {kWhereRoute}, 0)) {
            const bool compute_left = returned();
            target::fence();
            if (ended()) {
                noc_async_atomic_barrier();
                return;
            }
            if (compute_left) {
                reader_.give_up(reader_.stop() ? kGaveStop : kGaveBadItem, {kWhereRoute},
                                reader_.stop() ? kCauseNone : kCauseLeftEarly);
                return;
            }
            if (!collect()) {
                return;
            }
            backlog_.deliver();
            if (can_acknowledge()) {
                noc_semaphore_inc(parent_, deferred_);
                deferred_ = 0;
            }
        }
    }

    void await_end(const km_command_t& command, uint32_t ranks) {
        volatile Counters& counters = layout_.counters();
        idle_ranks_ += ranks;
        if (!reader_.await([&] { return counters.idle_ranks.value == idle_ranks_; }, {kWhereRoute},
                           0)) {
            return;
        }
        target::charge(cost::kMailQuiet + ranks * cost::kMailCheck);
        counters.announcement.value = command.sequence;
        target::fence();
        const uint32_t ended = layout_.address + offsetof(Counters, ended);
        for (uint32_t rank = 0; rank < count(command); rank++) {
            noc_async_write(layout_.address + offsetof(Counters, announcement),
                            reader_.core_noc(first(command) + rank, ended), sizeof(km_chunk_t));
        }
        noc_async_write_barrier();
    }

    void defer_acknowledgement(uint32_t core, uint32_t offset, uint32_t amount) {
        parent_ = reader_.core_noc(core, layout_.address + offset);
        deferred_ = amount;
    }

    bool can_acknowledge() const {
        if (deferred_ == 0 || !backlog_.drained()) {
            return false;
        }
        // Compute posted its last message before it asked for more.
        target::fence();
        return layout_.counters().settled == layout_.counters().posted;
    }

    bool has_mail() const {
        volatile Counters& counters = layout_.counters();
        for (uint32_t word = 0; word < words_; word++) {
            if (counters.arrived[word] != taken_[word]) {
                return true;
            }
        }
        return false;
    }

    /// Empties the slots of every sender. False: it gave up.
    bool collect() {
        target::charge(cost::kMailScan * words_);
        for (uint32_t word = 0; word < words_; word++) {
            uint32_t fresh = layout_.counters().arrived[word] - taken_[word];
            taken_[word] += fresh;
            for (uint32_t sender = word * kCoresInWord; fresh != 0; fresh >>= 4, sender++) {
                if ((fresh & 15) != 0 && !take(sender, fresh & 15)) {
                    return false;
                }
            }
        }
        return true;
    }

    bool take(uint32_t sender, uint32_t messages) {
        target::fence();
        for (uint32_t left = messages; left > 0; left--) {
            target::charge(cost::kMailTake);
            if (!backlog_.add(
                    layout_.inbox(sender * slots_ + (slots_used_[sender]++ & (slots_ - 1))))) {
                return false;
            }
        }
        const uint32_t me = reader_.me();
        const uint32_t offset = offsetof(Counters, acknowledged) + me / kCoresInWord * 4;
        if (deferred_ == 0) {
            defer_acknowledgement(sender, offset, 1u << shift_of(me));
            messages--;
        }
        if (messages > 0) {
            target::fence();
            noc_semaphore_inc(reader_.core_noc(sender, layout_.address + offset),
                              messages << shift_of(me));
        }
        return true;
    }

    const Reader& reader_;
    const Layout layout_;
    Backlog backlog_;
    const uint32_t slots_;  // at least two, since a deferred acknowledgement holds one
    const uint32_t words_;
    uint64_t parent_ = 0;  // the word to which `deferred_` is to be added
    uint32_t deferred_ = 0;
    uint32_t idle_ranks_ = 0;
    uint32_t taken_[kWords] = {};
    uint8_t slots_used_[kMaxCores] = {};
};

}  // namespace km::mail

void kernel_main() {
    km::Reader reader;
    km::mail::Receiver receiver(reader);
    reader.run([&](const km_command_t& command) { receiver.serve(command); });
}
