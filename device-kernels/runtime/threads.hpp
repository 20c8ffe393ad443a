// Commands from X280 threads. Each cluster has a ring, whose commands nobody has checked.
#pragma once

#include "issuer.hpp"

namespace km::dispatch {

class Threads {
public:
    Threads(const Issuer& issuer, Mailbox& mailbox) : issuer_(issuer), mailbox_(mailbox) {}

    /// Takes the next command of each cluster that has one that can go. False: none has.
    bool step() {
        bool moved = false;
        for (uint32_t cluster = 0; cluster < KM_CLUSTERS; cluster++) {
            if (mailbox_->thread_doorbells[cluster].sent != taken_[cluster] && admit(cluster)) {
                taken_[cluster]++;
                moved = true;
            }
        }
        return moved;
    }

    /// A command of a thread has ended.
    void retire(uint32_t tag, const km_event_t& event) {
        const bool result = flags_of(event.slot) & KM_FLAG_RESULT;
        answer((tag & 0xFF) - KM_OWNER_THREAD, tag >> 8, KM_EVENT_DONE, event.group & 0xFFFF,
               result ? event.result : event.cycles_low / KM_CYCLES_PER_TICK);
    }

private:
    uint32_t flags_of(uint32_t slot) const { return mailbox_->sent[slot].hdr >> 8; }

    bool admit(uint32_t cluster) {
        target::fence();
        km_command_t command;
        copy_command(command,
                     mailbox_->thread_commands[cluster][taken_[cluster] % KM_THREAD_SLOTS]);
        if (command.sequence == 0) {
            if (!mailbox_.has_room_for_note()) {
                return false;
            }
            mailbox_.post_note(0, KM_NOTE_THREAD, cluster + 1);
            return true;
        }
        uint32_t reason = KM_REJECT_GROUP;
        if (!Issuer::valid_header(command)) {
            const bool known = handler(command) <= KM_HANDLER_USER_MAX &&
                               program_of(command) < Workers::programs();
            reason = known ? KM_REJECT_FLAGS : KM_REJECT_HANDLER;
        } else if (Issuer::valid_group(command, first(command), count(command))) {
            return issuer_.offer(command, {0, (KM_OWNER_THREAD + cluster) | command.sequence << 8});
        }
        answer(cluster, command.sequence, KM_EVENT_REJECTED, reason, 0);
        return true;
    }

    /// A thread never has more commands open than its ring of answers holds.
    void answer(uint32_t cluster, uint32_t handle, uint32_t kind, uint32_t auxiliary,
                uint32_t ticks) {
        const uint32_t slot = answered_[cluster]++ % KM_THREAD_SLOTS;
        noc_async_write_barrier();  // the answer before has left its source
        volatile km_message_t& message = mailbox_->thread_answer;
        message.sequence = answered_[cluster];
        message.words[0] = handle, message.words[1] = kind | auxiliary << 8;
        message.words[2] = ticks;
        target::fence();
        const uint32_t noc = mailbox_->thread_doorbells[cluster].noc;
        const uint32_t address =
            mailbox_->thread_doorbells[cluster].answers + slot * sizeof message;
        noc_async_write(mailbox_.address(offsetof(km_mailbox_t, thread_answer)),
                        get_noc_addr(noc & 0xFFFF, noc >> 16, address), sizeof message);
    }

    const Issuer& issuer_;
    Mailbox& mailbox_;
    uint32_t taken_[KM_CLUSTERS] = {};
    uint32_t answered_[KM_CLUSTERS] = {};
};

}  // namespace km::dispatch
