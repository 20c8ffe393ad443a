// The streams and graphs that are running. Their state is in the mailbox.
#pragma once

#include "engine.hpp"

namespace km::dispatch {

class Engines {
public:
    Engines(const Issuer& issuer, Mailbox& mailbox) : issuer_(issuer), mailbox_(mailbox) {}

    bool empty() const { return running_ == 0; }

    bool holds(uint32_t req) const {
        return find([&](const Engine& engine) { return engine.req() == req; }) < KM_ENGINES;
    }

    /// Starts an upload, unless it is running already or all engines are.
    bool start(const km_request_t& request) {
        const auto same = [&](const Engine& engine) {
            return engine.address() == request.command.land1;
        };
        if (running_ == (1u << KM_ENGINES) - 1 || find(same) < KM_ENGINES) {
            return false;
        }
        uint32_t index = 0;
        while (running_ >> index & 1) {
            index++;
        }
        running_ |= 1u << index;
        at(index).start(request, KM_OWNER_ENGINE + index);
        return true;
    }

    /// A command of an engine has ended.
    void retire(uint32_t tag, uint32_t result) const {
        target::charge(cost::kEngineRetire);
        at((tag & 0xFF) - KM_OWNER_ENGINE).retire(tag >> 8, result);
    }

    /// Acts on the host's request to cancel a start, which may still be in the ring of requests.
    void take_cancel() {
        const uint32_t req = mailbox_->cancel;
        if (req == cancelled_ || !mailbox_.has_room_for_note()) {
            return;
        }
        const uint32_t index = find([&](const Engine& engine) { return engine.req() == req; });
        if (index < KM_ENGINES) {
            at(index).cancel();
        } else {
            mailbox_.mark_cancelled(req);
        }
        mailbox_.post_note(cancelled_ = req, KM_NOTE_CANCEL, 0);
    }

    /// Gives each engine a turn, starting with another each time. False: all of them wait.
    bool step() {
        bool moved = false;
        for (uint32_t turn = 0; running_ != 0 && turn < KM_ENGINES; turn++) {
            const uint32_t index = (first_ + turn) % KM_ENGINES;
            if (running_ >> index & 1) {
                moved |= step(index);
            }
        }
        first_ += moved;
        return moved;
    }

private:
    static constexpr uint32_t kStepsInTurn = 32;
    static_assert(sizeof(Engine) <= sizeof(km_engine_t));

    bool step(uint32_t index) {
        uint32_t steps = 0;
        while (steps < kStepsInTurn && at(index).step(issuer_, mailbox_)) {
            steps++;
        }
        const bool ended = at(index).report(mailbox_);
        running_ &= ~(uint32_t{ended} << index);
        return ended || steps != 0;
    }

    /// Nothing but the dispatcher touches this memory, and only as an Engine.
    Engine& at(uint32_t index) const {
        const uint32_t offset = offsetof(km_mailbox_t, engines) + index * sizeof(km_engine_t);
        volatile void* memory = target::l1(mailbox_.address(offset));
        return *static_cast<Engine*>(const_cast<void*>(memory));
    }

    template <class Test>
    uint32_t find(Test test) const {
        for (uint32_t index = 0; running_ >> index != 0; index++) {
            if ((running_ >> index & 1) && test(at(index))) {
                return index;
            }
        }
        return KM_ENGINES;
    }

    const Issuer& issuer_;
    Mailbox& mailbox_;
    uint32_t running_ = 0;
    uint32_t first_ = 0;
    uint32_t cancelled_ = 0;
};

}  // namespace km::dispatch
