// The writer's loop. It also reports for its core: it tells the dispatcher when the three kernels
// are ready, and when each command is done. At a switch it tells the target which program is next.
#pragma once

#include "komorebi/device/km_core.hpp"

namespace km {

class Writer : public Core {
public:
    KM_INLINE Writer() : Core(kStWriter) {}

    /// Calls `body(command)` for each command that includes this core, oldest first. Returns when
    /// the run stops, a kernel of this core gives up, or the core switches to another program.
    ///
    /// `body` returns true to report the command, also for a handler that it ignores, and false
    /// after a wait gave up. The report goes out once its writes have landed and the other two
    /// bodies have returned.
    template <class Body>
    KM_RUNTIME void run(Body body) {
        km_command_t command;
        const bool ready = start();
        for (uint32_t number = block().writer_took + 1; ready && next(number, command); number++) {
            const bool report = body(static_cast<const km_command_t&>(command));
            target::leave_command();
            finish(number, command, report);
        }
        leave();
    }

    /// Sets the command's result. Only the leader's last value reaches the host.
    KM_INLINE void result(uint32_t value) { result_ = value; }

private:
    KM_RUNTIME bool start() const {
        check_in();
        volatile km_status_t* status = block().status;
        const auto started = [&]() KM_LAMBDA {
            return status[kStReader].started && status[kStCompute].started;
        };
        if (!await(started, {kWhereKernelsStart})) {
            return false;
        }
        const uint32_t switching = block().switching;
        block().switching = 0;
        signal_dispatcher(switching == 0 ? offsetof(km_mailbox_t, ready)
                                         : offsetof(km_mailbox_t, reports) +
                                               (switching - 1) * sizeof(km_chunk_t));
        return true;
    }

    KM_RUNTIME bool next(uint32_t number, km_command_t& command) {
        result_ = 0;
        const uint32_t slot = await_offer(number, block().writer_took, kWhereWriterIdle);
        if (slot == KM_RING_SLOTS) {
            return false;
        }
        const bool stays = take(slot, command);
        if (handler(command) == KM_HANDLER_SWITCH) {
            block().switching = 1 + slot;
            block().program = command.hdr >> 24;
            target::switch_to(command.hdr >> 24);
        }
        return stays;
    }

    KM_RUNTIME void finish(uint32_t number, const km_command_t& command, bool report) const {
        volatile km_control_t& control = block();
        if (!report) {
            if (!stop() && control.declined == 0) {
                control.declined = command.sequence;
            }
            return;
        }
        const uint32_t chunk = slot(command) * sizeof(km_chunk_t);
        if (flags(command) & KM_FLAG_RESULT && me() == first(command)) {
            control.result.value = result_;
            target::fence();
            noc_async_write(Core::control(offsetof(km_control_t, result)),
                            disp_noc(args().mailbox + offsetof(km_mailbox_t, results) + chunk),
                            sizeof(km_chunk_t));
        }
        noc_async_write_barrier();
        if (args().shared) {
            noc_async_atomic_barrier();
        }
        const auto others_done = [&]() KM_LAMBDA {
            return !newer(number, control.reader_done) && !newer(number, control.compute_done);
        };
        if (!await(others_done, {kWhereOtherKernels}, 0,
                   watch(&control.reader_done, 2 * sizeof(uint32_t)))) {
            return;
        }
        if (stop()) {
            give_up(kGaveStop, {kWhereReport});
            return;
        }
        target::charge(cost::kReport);
        release_ports(command);
        control.reported = command.sequence;
        signal_dispatcher(offsetof(km_mailbox_t, reports) + chunk);
    }

    uint32_t result_ = 0;
};

}  // namespace km
