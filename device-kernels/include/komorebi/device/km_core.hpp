// What the reader and the writer share.
#pragma once

#include "komorebi/device/km_grid.hpp"
#include "komorebi/device/km_wait.hpp"

namespace km {

/// What Core::flushed() waits for: reads to land, writes to leave this core, or writes to land.
enum : uint32_t { kFlushReads, kFlushSent, kFlushWrites };

/// Whether `pages` pages from `pointer`, a read or a write pointer, end within buffer `cb`.
KM_INLINE bool item_fits(uint32_t cb, uint32_t pointer, uint32_t pages) {
    const uint32_t page_bytes = target::buffer_page_bytes(cb);
    const uint32_t end = target::buffer_base(cb) + target::buffer_pages(cb) * page_bytes;
    return pointer + uint64_t{pages} * page_bytes <= end;
}

/// A data-movement kernel. Reader and writer are only roles: both may read, write and send.
class Core : public Waiter {
public:
    /// Word `index` of the program's own arguments for this kernel and core.
    KM_INLINE uint32_t arg(uint32_t index) const {
        return get_arg_val<uint32_t>(KM_MOVER_ARGS + index);
    }

    /// The runtime's start-up words.
    KM_INLINE const km_args_t& args() const { return args_; }

    /// The L1 address of a byte of the control block.
    KM_INLINE uint32_t control(uint32_t offset) const { return args_.control + offset; }

    /// The words of the control block in which the three kernels say what they wait for.
    KM_INLINE volatile tt_l1_ptr uint32_t* state() const {
        return l1(control(offsetof(km_control_t, status)));
    }

    /// Gives up for a wait of the kernel's own, with the code that poll() returned. `kernel` is
    /// kStReader or kStWriter. The core stops, and the body must return.
    KM_RUNTIME void gave_up(uint32_t kernel, uint32_t code, uint32_t where, uint32_t slot,
                            uint32_t sequence) const {
        volatile km_status_t& status = block().status[kernel == kStWriter ? kStWriter : kStReader];
        if (status.gave == kGaveNone) {
            status.wait = where, status.a = slot, status.sequence = sequence;
            status.cause = kCauseOwn;
            status.gave = code;
            target::giving_up();
        }
        target::publish(&block().stop.value, 1);
    }

    /// A barrier with a wait limit. `what` is a `kFlush` constant, and `kernel` is as for
    /// gave_up(). False: the kernel gave up, and the body must return.
    KM_RUNTIME bool flushed(uint32_t what, uint32_t kernel) const {
        const auto ready = [&]() KM_LAMBDA {
            return what == kFlushReads  ? ncrisc_noc_reads_flushed(noc_index)
                   : what == kFlushSent ? ncrisc_noc_nonposted_writes_sent(noc_index)
                                        : ncrisc_noc_nonposted_writes_flushed(noc_index);
        };
        const uint32_t code = poll(ready, args_.wait_limit);
        if (code != kGaveNone) {
            gave_up(kernel, code, kWhereData, 0, 0);
        }
        target::fence();
        return code == kGaveNone;
    }

    /// Records that a command uses ports or broadcasts. Two such commands must not overlap, so it
    /// gives up and returns false if another is in flight on this core, or was when this arrived.
    KM_RUNTIME bool claim_ports(const km_command_t& command, uint32_t where) const {
        if (flags(command) & KM_FLAG_EXCLUSIVE) {
            return true;
        }
        volatile km_control_t& control = block();
        target::fence();
        uint32_t other = control.exchange.port_user;
        if (other == 0 &&
            command.sequence - control.exchange.last_port_user - 1 < control.exchange.overlapped) {
            other = control.exchange.last_port_user;
        }
        if (other != 0 && other != command.sequence) {
            return give_up(kGaveBadItem, {where, command.sequence, other}, kCauseOverlap);
        }
        control.exchange.port_user = command.sequence;
        return true;
    }

    /// The NoC address of `address` on a core of this program.
    KM_INLINE uint64_t core_noc(uint32_t core, uint32_t address) const {
        return km::core_noc(args_, core, address);
    }

    /// The NoC address of `address` on the dispatcher's core.
    KM_INLINE uint64_t disp_noc(uint32_t address) const {
        return get_noc_addr(args_.dispatcher & 0xFFFF, args_.dispatcher >> 16, address);
    }

    /// Waits for room for `pages` pages in buffer `cb`; follow with get_write_ptr() and
    /// cb_push_back(). False: the kernel gave up, and the body must return. It does so at once if
    /// the pages would pass the buffer's end.
    KM_RUNTIME bool reserve(uint32_t cb, uint32_t pages) const {
        const auto ready = [&]() KM_LAMBDA { return target::pages_free(cb, pages); };
        if (!fits(cb, pages, target::pages_to_end_at_back(cb), kWhereData) ||
            !await(ready, {kWhereData, cb, pages, 1}, 1, watch_buffer())) {
            return false;
        }
        cb_reserve_back(cb, pages);
        return true;
    }

    /// Waits, for `times` wait limits, until `pages` pages of buffer `cb` are filled; follow with
    /// get_read_ptr() and cb_pop_front(). False: as for reserve().
    KM_INLINE bool wait_front(uint32_t cb, uint32_t pages, uint32_t times = 1) const {
        return wait_front(cb, pages, times, {kWhereData, cb, pages, 0});
    }

    /// The same, for a part of the runtime that has its own name for the wait.
    KM_RUNTIME bool wait_front(uint32_t cb, uint32_t pages, uint32_t times,
                               const Wait& wait) const {
        if (!await_pages(cb, pages, target::pages_to_end_at_front(cb), wait, times)) {
            return false;
        }
        cb_wait_front(cb, pages);
        return true;
    }

protected:
    KM_INLINE explicit Core(uint32_t kernel) : Waiter(kernel), args_(read_args()) {}

    /// Adds 1 to a counter in the dispatcher's mailbox.
    KM_INLINE void signal_dispatcher(uint32_t offset) const {
        noc_semaphore_inc(disp_noc(args_.mailbox + offset), 1);
    }

    /// Before a command that claimed the ports is reported, records which later ones overlap it.
    KM_RUNTIME void release_ports(const km_command_t& command) const {
        volatile km_control_t& control = block();
        if (control.exchange.port_user != command.sequence) {
            return;
        }
        uint32_t newest = control.status[kStReader].sequence;
        for (uint32_t slot = 0; slot < args_.depth; slot++) {
            const uint32_t sequence = control.ring[slot].sequence;
            if (sequence != control.seen[slot] && newer(sequence, newest)) {
                newest = sequence;
            }
        }
        control.exchange.last_port_user = command.sequence;
        control.exchange.overlapped = newest - command.sequence;
        target::publish(&control.exchange.port_user, 0);
    }

    /// Ends the loop. A stopped core raises the alarm, so the host need not wait for a deadline.
    KM_RUNTIME void leave() const {
        if (stop()) {
            signal_dispatcher(offsetof(km_mailbox_t, alarm));
        }
        noc_async_read_barrier();
        noc_async_write_barrier();
        noc_async_atomic_barrier();
    }

private:
    km_args_t args_;
};

}  // namespace km
