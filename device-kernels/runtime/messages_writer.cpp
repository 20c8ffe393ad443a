// The writer of a dynamic program: it carries messages from compute's outbox to other cores.
#include "komorebi/device/km_mail.hpp"

namespace km::mail {

class Sender {
public:
    explicit Sender(const Writer& writer)
        : writer_(writer), layout_(Layout::of(writer)), slots_(writer.arg(kArgSlots)) {}

    bool serve(const km_command_t& command) {
        if (handler(command) != layout_.handler) {
            return true;
        }
        volatile Counters& counters = layout_.counters();
        first_ = first(command);
        const auto ended = [&] { return counters.ended.value == command.sequence; };
        const auto ready = [&] {
            return !writer_.stop() && (can_send(sent_) || all_acknowledged() || ended());
        };
        while (writer_.await(ready, {kWhereRoute}, 0)) {
            if (can_send(sent_)) {
                send_some();
            } else if (all_acknowledged()) {
                target::charge(cost::kMailScan * words());
                target::publish(&counters.settled, sent_);
            } else if (ended()) {
                noc_async_atomic_barrier();
                return true;
            }
        }
        return false;
    }

private:
    static constexpr uint32_t kBins = 16;

    uint32_t words() const { return (writer_.args().cores + kCoresInWord - 1) / kCoresInWord; }

    uint32_t receiver(uint32_t number) const { return first_ + *l1(layout_.outbox(number)); }

    /// Whether a message is in the outbox, and its receiver has a free slot.
    bool can_send(uint32_t number) const {
        if (number == layout_.counters().posted) {
            return false;
        }
        target::fence();
        const uint32_t core = receiver(number), word = core / kCoresInWord;
        const uint32_t open = counts_[word] - layout_.counters().acknowledged[word];
        return (open >> shift_of(core) & 15) < slots_;
    }

    /// Whether the last acknowledgement has just come.
    bool all_acknowledged() const {
        volatile Counters& counters = layout_.counters();
        if (counters.settled == sent_ || counters.posted != sent_) {
            return false;
        }
        for (uint32_t word = 0; word < words(); word++) {
            if (counts_[word] != counters.acknowledged[word]) {
                return false;
            }
        }
        return true;
    }

    /// The modelled time is that of the original runtime, which writes twice to the receiver's
    /// queue in DRAM. The receiver reads about twice for all the messages that it then finds. Each
    /// page of a queue lies in the next bank, and all queues start in the same one. So while cores
    /// have had about as many messages as each other, they all wait for the same banks. This core's
    /// counts stand in for the receiver's.
    ///
    /// The original collects messages in 16 bins, so one costs nothing if the last in its bin was
    /// for the same core and the outbox has not run empty since.
    void charge_for_queue(uint32_t core) {
        const uint32_t bin = core % kBins;
        if ((open_bins_ >> bin & 1) != 0 && bins_[bin] == core) {
            return;
        }
        open_bins_ |= 1u << bin, bins_[bin] = core;
        volatile Counters& counters = layout_.counters();
        const uint32_t twice = 2 * cost::kMailBank, waiting = counters.posted - sent_;
        target::charge_bank(counters.delivered / KM_MAIL_PAGE, twice + twice / waiting, noc_index);
        target::charge(cost::kMailReceiver);
    }

    /// Sends messages while it can. They are counted on their receivers only once they have landed.
    void send_some() {
        const uint32_t me = writer_.me();
        uint32_t end = sent_;
        for (; end - sent_ < KM_MAIL_PAGE && can_send(end); end++) {
            const uint32_t core = receiver(end);
            charge_for_queue(core);
            const uint32_t slot = layout_.inbox(me * slots_ + (slots_used_[core]++ & (slots_ - 1)));
            counts_[core / kCoresInWord] += 1u << shift_of(core);
            target::charge(cost::kMailSend);
            noc_async_write(layout_.outbox(end), writer_.core_noc(core, slot), layout_.bytes);
        }
        noc_async_write_barrier();
        const uint32_t word = layout_.address + offsetof(Counters, arrived) + me / kCoresInWord * 4;
        while (sent_ != end) {
            const uint32_t core = receiver(sent_);
            uint32_t messages = 0;
            for (; sent_ != end && receiver(sent_) == core; sent_++) {
                messages++;
            }
            noc_semaphore_inc(writer_.core_noc(core, word), messages << shift_of(me));
        }
        target::publish(&layout_.counters().sent, sent_);
        if (sent_ == layout_.counters().posted) {
            open_bins_ = 0;
        }
    }

    const Writer& writer_;
    const Layout layout_;
    const uint32_t slots_;  // a power of two
    uint32_t first_ = 0;
    uint32_t sent_ = 0;
    uint32_t open_bins_ = 0;              // a bit for each
    uint8_t bins_[kBins] = {};            // the receiver of each
    uint32_t counts_[kWords] = {};        // messages sent to each core
    uint8_t slots_used_[kMaxCores] = {};  // the same, for choosing a slot
};

}  // namespace km::mail

void kernel_main() {
    km::Writer writer;
    km::mail::Sender sender(writer);
    writer.run([&](const km_command_t& command) { return sender.serve(command); });
}
