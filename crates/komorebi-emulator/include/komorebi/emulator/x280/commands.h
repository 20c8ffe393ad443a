// A thread's commands, which core 0 writes into its ring in the dispatcher's mailbox.
#pragma once

#include "komorebi/emulator/x280/local.h"

namespace km::x280 {

class Commands {
public:
    /// A handle of 0 says that the thread has ended.
    void post(km_command_t command, uint32_t handle) {
        const km_thread_t& host = me().host;
        const uint32_t ring = (host.cluster - 1) * KM_THREAD_SLOTS + sent_++ % KM_THREAD_SLOTS;
        const auto mailbox = [&](uint32_t offset) {
            return noc_address(host.args.dispatcher, host.args.mailbox + offset);
        };
        command.sequence = handle;
        send(mailbox(offsetof(km_mailbox_t, thread_commands) + ring * sizeof command), command);
        const km_doorbell_t doorbell = {sent_, host.noc[host.cluster - 1][0],
                                        address_of(me().answers), 0};
        send(mailbox(offsetof(km_mailbox_t, thread_doorbells) +
                     (host.cluster - 1) * sizeof doorbell),
             doorbell);
    }

    int submit(const km_command_t& command, uint32_t& handle) {
        catch_up();
        uint32_t* const free = find_open(0);
        if (free == nullptr) {
            return KMX_FULL;
        }
        post(command, *free = handle = sent_ % 0xFFFFFF + 1);
        return KMX_OK;
    }

    bool is_open(uint32_t handle) { return handle != 0 && find_open(handle) != nullptr; }
    bool idle() { return take_answers(), answered_ == sent_; }

    /// Takes the stored event of a command, or with 0 the oldest.
    bool take(uint32_t handle, kmx_event& event) {
        take_answers();
        for (uint32_t place = 0; place < event_count_; place++) {
            if (handle == 0 || events_[place].handle == handle) {
                event = events_[place];
                remove_event(place);
                return true;
            }
        }
        return false;
    }

private:
    static constexpr uint32_t kMaxEvents = 32;

    uint32_t* find_open(uint32_t handle) {
        take_answers();
        return entry(handle);
    }

    uint32_t* entry(uint32_t handle) {
        for (uint32_t& open : open_) {
            if (open == handle) {
                return &open;
            }
        }
        return nullptr;
    }

    void remove_event(uint32_t place) {
        __real_memmove(events_ + place, events_ + place + 1,
                       (--event_count_ - place) * sizeof *events_);
    }

    void take_answers() {
        while (me().answers[answered_ % KM_THREAD_SLOTS].sequence == answered_ + 1) {
            const uint32_t* words = me().answers[answered_++ % KM_THREAD_SLOTS].words;
            *entry(words[0]) = 0;
            if (event_count_ == kMaxEvents) {
                remove_event(0);
            }
            events_[event_count_++] = {words[0], words[1] & 0xFF, words[1] >> 8, words[2]};
        }
    }

    uint32_t sent_, answered_, event_count_;
    uint32_t open_[KM_THREAD_SLOTS];
    kmx_event events_[kMaxEvents];
};

inline Commands commands;

}  // namespace km::x280

using namespace km::x280;

int kmx_submit(const km_command_t* command, uint32_t* handle) {
    uint32_t ignored;
    return in_main() ? commands.submit(*command, handle ? *handle : ignored) : KMX_STOPPED;
}

int kmx_wait(uint32_t handle, uint64_t ticks, kmx_event* event) {
    if (!in_main()) {
        return KMX_STOPPED;
    }
    const uint64_t until =
        ticks < deadline / KM_CYCLES_PER_TICK ? ticks * KM_CYCLES_PER_TICK : deadline;
    const auto over = [&] { return run_status() != KMX_OK || km::target::now() >= until; };
    await([&] { return !commands.is_open(handle) || over(); }, until);
    if (commands.is_open(handle)) {
        return run_status() == KMX_STOPPED ? KMX_STOPPED : KMX_LATE;
    }
    kmx_event ignored;
    return handle != 0 && commands.take(handle, event ? *event : ignored) ? KMX_OK : KMX_BAD;
}

int kmx_poll(kmx_event* event) {
    catch_up();
    return !in_main() ? KMX_STOPPED : commands.take(0, *event) ? KMX_OK : KMX_NONE;
}
