// A mover's port to the X280 core that serves its Tensix core.
#pragma once

#include "komorebi/device/km_worker.hpp"

namespace km {

struct X280Msg {
    uint32_t sequence;
    uint32_t w[3];
};

/// Make it once, before `run`, on one of the two movers. A call that returns false or 0 has given
/// up, and the body must return; sending from a core that nobody serves does so at once.
class X280Port {
public:
    KM_INLINE explicit X280Port(const Core& core, uint32_t /*kernel*/ = kStReader) : core_(core) {}

    /// Whether an X280 core serves this one.
    KM_INLINE bool served() const { return port().ask_address != 0; }

    /// Sends a question, and returns its sequence. It replaces one that has no answer yet.
    KM_RUNTIME uint32_t ask(uint32_t a, uint32_t b, uint32_t c) const {
        return send(port().ask, offsetof(km_x280_port_t, ask), port().ask_address, {0, {a, b, c}},
                    kWhereX280Send);
    }

    /// Takes the answer to a question, if it has come. Never waits.
    KM_RUNTIME bool answered(uint32_t sequence, X280Msg& answer) const {
        return read(port().answer, answer) == sequence;
    }

    KM_RUNTIME bool wait_answer(uint32_t sequence, X280Msg& answer) const {
        return core_.await([&]() KM_LAMBDA { return read(port().answer, answer) == sequence; },
                           {kWhereX280Answer});
    }

    /// Asks, and waits for the answer.
    KM_RUNTIME bool call(uint32_t a, uint32_t b, uint32_t c, X280Msg& answer) const {
        const uint32_t sequence = ask(a, b, c);
        return sequence != 0 && wait_answer(sequence, answer);
    }

    /// Sends three words that need no answer. They have landed when it returns, in place of the
    /// three before: tells are no queue.
    KM_RUNTIME bool tell(uint32_t a, uint32_t b, uint32_t c) const {
        return send(port().tell, offsetof(km_x280_port_t, tell), port().tell_address,
                    {0, {a, b, c}}, kWhereX280Send) != 0;
    }

    /// Takes the X280 core's newest tell, if it is one that was not taken. Never waits.
    KM_RUNTIME bool told(X280Msg& message) {
        const uint32_t before = seen_;
        return (seen_ = read(port().told, message)) != before;
    }

    KM_RUNTIME bool wait_told(X280Msg& message) {
        return core_.await([&]() KM_LAMBDA { return port().told.sequence != seen_; },
                           {kWhereX280Told}) &&
               told(message);
    }

private:
    KM_INLINE volatile km_x280_port_t& port() const { return core_.block().x280; }

    /// Copies a message that the next may overwrite meanwhile, and returns its sequence.
    KM_RUNTIME static uint32_t read(const volatile km_message_t& from, X280Msg& to) {
        do {
            target::fence();
            to = {from.sequence, {from.words[0], from.words[1], from.words[2]}};
            target::fence();
        } while (from.sequence != to.sequence);
        return to.sequence;
    }

    KM_RUNTIME uint32_t send(volatile km_message_t& out, uint32_t offset, uint32_t address,
                             const X280Msg& message, uint32_t where) const {
        if (!served()) {
            return core_.give_up(kGaveBadItem, {where}, kCauseUnserved);
        }
        const uint32_t sequence = out.sequence + 1 == 0 ? 1 : out.sequence + 1;
        out.sequence = sequence;
        out.words[0] = message.w[0], out.words[1] = message.w[1], out.words[2] = message.w[2];
        target::fence();
        const uint32_t noc = port().noc;
        noc_async_write(core_.control(offsetof(km_control_t, x280) + offset),
                        get_noc_addr(noc & 0xFFFF, noc >> 16, address), sizeof(km_message_t));
        noc_async_write_barrier();
        return sequence;
    }

    const Core& core_;
    uint32_t seen_ = 0;
};

}  // namespace km
