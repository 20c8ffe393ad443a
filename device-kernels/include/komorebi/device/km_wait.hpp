// Waiting with a limit, and giving up: the part that all three kernels share.
//
// A wait tests its condition, then the core's stop flag, then its limit. While it waits, the
// kernel's status in the control block says for what; the host builds its reports from that.
#pragma once

#include <stddef.h>

#include "komorebi/device/km_command.hpp"
#include "komorebi/device/km_cost.hpp"

namespace km {

/// A pointer to this core's L1.
KM_INLINE volatile tt_l1_ptr uint32_t* l1(uint32_t address) { return target::l1(address); }

/// The core's cycle counter.
KM_INLINE uint64_t wall64() { return target::note_clock_read(), target::now(); }
KM_INLINE uint32_t wall() { return static_cast<uint32_t>(wall64()); }

/// Adds to a counter, which stops at its largest value.
KM_INLINE void add_sat(volatile uint32_t* counter, uint32_t amount) {
    const uint32_t sum = *counter + amount;
    *counter = sum < amount ? ~0u : sum;
}

constexpr uint64_t kNever = ~uint64_t{0};

/// Why a kernel gave up.
enum : uint32_t {
    kGaveNone = 0,
    kGaveStop = 1,          // another kernel or the dispatcher set the stop flag
    kGaveLimit = 2,         // the wait ran out of time
    kGaveBadItem = 3,       // the wait could never be right; the cause says why
    kGaveBadBroadcast = 4,  // likewise
};

/// Kinds of wait, with the numbers that go with them.
enum : uint32_t {
    kWhereNone = 0,
    kWhereKernelsStart = 1,     // for the core's other kernels to enter their loops
    kWhereHandOver = 2,         // the reader, for them to take the previous command
    kWhereNext = 3,             // the reader, for a command
    kWhereStall = 4,            // for the stop flag alone
    kWhereReport = 5,           // the writer, about to report
    kWhereWriterIdle = 6,       // the writer, for a command
    kWhereData = 7,             // a mover: buffer, pages, and 1 for room or 0 for data
    kWhereComputeIdle = 8,      // compute, for a command
    kWhereComputeInput = 9,     // compute: buffer, pages
    kWhereComputeOutput = 10,   // compute: buffer, pages
    kWhereOtherKernels = 11,    // the writer, for the other two bodies to return
    kWhereBroadcastBegin = 12,  // for its buffer to be empty: broadcast, buffer
    kWhereBroadcastDone = 13,   // the sender, for a receiver's pop: broadcast, blocks, its rank
    kWhereBroadcastValid = 14,  // a receiver: broadcast, block, sending core
    kWhereBroadcastFree = 15,   // for this core's pop: broadcast, block, buffer
    kWherePort = 17,            // the reader: port, arrivals
    kWhereEmit = 18,            // the writer: buffer, pages, port
    kWhereRoute = 19,           // a mover of a dynamic program, for something to do
    kWhereArguments = 20,       // no wait, but a kernel that asks for typed arguments
    kWherePacket = 27,          // compute, for messages
    kWhereOutbox = 29,          // compute, for room to send one
    kWhereX280Send = 36,
    kWhereX280Answer = 37,
    kWhereX280Told = 38,
};

/// The causes of kGaveBadItem and kGaveBadBroadcast, with the numbers that go with them.
enum : uint32_t {
    kCauseNone = 0,
    kCauseWraps = 1,        // buffer, pages, pages left before its end
    kCauseFewSlots = 2,     // buffer, slots needed, slots
    kCauseNoPort = 3,       // port
    kCauseNoCore = 4,       // core, cores of the program
    kCauseSlotSmall = 5,    // buffer, bytes sent, bytes of a slot
    kCauseArrivalSize = 6,  // buffer, pages of the Arrival, pages of the buffer
    kCauseNoForm = 7,       // form
    kCauseNoArguments = 8,  // handler
    kCauseOffGroup = 9,     // core, the command's group
    kCauseIndex = 10,       // an argument, the length that it must be below

    kCauseOwn = 20,              // the kernel called gave_up(): slot
    kCauseOverlap = 21,          // sequence, the other command's
    kCauseOverwritten = 22,      // buffer, slot, port
    kCauseBroadcastWords = 23,   // first argument
    kCauseBroadcastGroup = 24,   // broadcast, its group, the command's
    kCauseBroadcastBuffer = 25,  // buffer, pages of a window, pages of the buffer
    kCauseBroadcastRole = 26,    // broadcast, rank
    kCauseBroadcastOrder = 27,   // broadcast, block, blocks done
    kCauseNotPopped = 28,        // broadcast, block, buffer
    kCauseNoBroadcastEnd = 29,   // broadcast, buffer
    kCausePattern = 30,          // length, owners
    kCauseWalk = 31,             // rows, columns, pages of an item
    kCauseHalfSize = 32,         // buffer, pages of an item, pages of the buffer
    kCauseHalfRole = 33,         // buffer
    kCausePageSmall = 34,        // buffer, bytes of the tensor's page, bytes of the buffer's
    kCauseNoRank = 35,           // rank, ranks
    kCauseNotDynamic = 36,       // handler
    kCauseRunGroup = 37,         // cores, counters
    kCausePacketHeld = 38,       // messages
    kCauseLeftEarly = 39,
    kCauseQueueFull = 40,  // messages of a queue
    kCauseOutsideRun = 41,
    kCauseNoQuota = 42,
    kCauseUnserved = 50,
};

/// Each kernel's index into the control block's `status`.
enum : uint32_t { kStReader = 0, kStCompute = 1, kStWriter = 2 };

/// A kind of wait and its numbers.
struct Wait {
    uint32_t where;
    uint32_t a = 0, b = 0, c = 0;
};

/// One kernel's view of its core's control block.
class Waiter {
public:
    /// This core's number, counted from the first core of its program. Not its rank.
    KM_INLINE uint32_t me() const { return me_; }

    /// Whether this core has been told to stop.
    KM_INLINE bool stop() const { return block_->stop.value != 0; }

    /// The control block, for the runtime.
    KM_INLINE volatile km_control_t& block() const { return *block_; }

    /// The typed arguments of a command, whose handler must be the one that `Args` belongs to.
    template <class Args>
    KM_RUNTIME Args arguments(const km_command_t& command) const {
        static_assert(sizeof(Args) <= KM_BLOCK_BYTES, "a handler's arguments take at most 1 KiB");
        constexpr uint32_t kWords = (sizeof(Args) + 3) / 4;
        union {
            uint32_t words[kWords];
            Args args;
        } copy{};
        const uint32_t bytes = block_->block_bytes;
        if (!(flags(command) & KM_FLAG_BLOCK) || sizeof(Args) > bytes) {
            give_up(kGaveBadItem, {kWhereArguments, handler(command)}, kCauseNoArguments);
            return copy.args;
        }
        target::charge(cost::kWait + kWords * cost::kBlockWord);
        const auto* blocks = reinterpret_cast<const volatile uint32_t*>(block_ + 1);
        for (uint32_t word = 0; word < kWords; word++) {
            copy.words[word] = blocks[slot(command) * bytes / 4 + word];
        }
        return copy.args;
    }

    /// Waits until `ready()`, for `limit` units of 1,024 cycles (0 is for ever). Once the stop flag
    /// is set it goes on for `grace` units. Returns a `kGave` code and records nothing. `ready` may
    /// depend on L1, on buffers and, with `kClock`, on wall().
    template <bool kClock = true, class Ready>
    KM_RUNTIME uint32_t poll(Ready ready, uint64_t limit, uint32_t grace = 0,
                             target::Watch watch = {}) const {
        uint64_t until = limit == 0 ? kNever : target::now() + limit * 1024;
        uint32_t code = kGaveLimit;
        uint32_t slept = 0;
        if constexpr (kClock) {
            target::take_clock_read();
        }
        while (!ready()) {
            if (code != kGaveStop && stop()) {
                code = kGaveStop;
                until = target::now() + uint64_t{grace} * 1024;
            }
            if (until != kNever && target::now() >= until) {
                return code;
            }
            if (kClock && target::take_clock_read()) {
                // Nothing tells when the clock will make it true. Longer waits take longer steps.
                const uint32_t step = 32 + slept / 64;
                const uint64_t next = target::now() + step;
                slept += slept < 1 << 22 ? step : 0;
                target::sleep(next < until ? next : until);
            } else if (code == kGaveStop) {
                target::sleep(until);
            } else {
                target::park(until, watch);
            }
        }
        return kGaveNone;
    }

    /// Waits until `ready()`, for `times` wait limits (0 is for ever). False: it gave up.
    template <class Ready>
    KM_RUNTIME bool await(Ready ready, const Wait& wait, uint32_t times = 1,
                          target::Watch watch = {}) const {
        target::charge(cost::kWait);
        if (ready()) {
            return true;
        }
        record_wait(wait);
        const uint32_t code = poll<false>(ready, uint64_t{wait_limit_} * times, 0, watch);
        return code == kGaveNone || give_up(code, wait);
    }

    /// Records the reason, unless there is an earlier one, and stops the core. Returns false.
    KM_RUNTIME bool give_up(uint32_t code, const Wait& wait, uint32_t cause = kCauseNone) const {
        if (status_->gave == kGaveNone) {
            record_wait(wait);
            status_->cause = cause;
            status_->gave = code;
            target::giving_up();
        }
        target::publish(&block_->stop.value, 1);
        return false;
    }

protected:
    KM_INLINE explicit Waiter(uint32_t kernel)
        : block_(reinterpret_cast<volatile km_control_t*>(
              target::l1(start_word(offsetof(km_args_t, control))))),
          status_(&block_->status[kernel]),
          me_(start_word(offsetof(km_args_t, me))),
          wait_limit_(start_word(offsetof(km_args_t, wait_limit))) {}

    KM_INLINE static uint32_t start_word(uint32_t offset) {
        return get_arg_val<uint32_t>(offset / 4);
    }

    /// For a wait that depends only on these bytes of the control block, and on the stop flag.
    KM_INLINE target::Watch watch(const volatile void* first, uint32_t bytes) const {
        return {first, bytes, &block_->stop.value};
    }

    /// The same for one that tests a single buffer.
    KM_INLINE target::Watch watch_buffer() const { return watch(nullptr, 0); }

    /// Says that this kernel has entered its loop.
    KM_INLINE void check_in() const { target::publish(&status_->started, 1); }

    /// Waits until the reader offers this core's command number `number`, and returns its slot.
    /// KM_RING_SLOTS: the core has stopped.
    KM_RUNTIME uint32_t await_offer(uint32_t number, volatile uint32_t& took,
                                    uint32_t where) const {
        const auto offered = [&]() KM_LAMBDA { return block_->offered == number && !stop(); };
        if (!await(offered, {where}, 0, watch(&block_->offered, sizeof(uint32_t)))) {
            return KM_RING_SLOTS;
        }
        const uint32_t slot = block_->offered_slot;
        target::publish(&took, number);
        return slot;
    }

    /// Copies the command in `slot`. False: it tells the kernel to leave.
    KM_RUNTIME bool take(uint32_t slot, km_command_t& command) const {
        target::charge(cost::kTake);
        target::fence();
        copy_command(command, block_->ring[slot]);
        status_->sequence = command.sequence;
        if (handler(command) == KM_HANDLER_SWITCH) {
            status_->started = 0;
            return false;
        }
        target::enter_command(command.sequence);
        return handler(command) != KM_HANDLER_EXIT;
    }

    /// Waits for `pages` filled pages of `cb`. They may not cross the buffer's end.
    KM_RUNTIME bool await_pages(uint32_t cb, uint32_t pages, uint32_t to_end, const Wait& wait,
                                uint32_t times) const {
        return fits(cb, pages, to_end, wait.where) &&
               await([&]() KM_LAMBDA { return target::pages_filled(cb, pages); }, wait, times,
                     watch_buffer());
    }

    KM_INLINE bool fits(uint32_t cb, uint32_t pages, uint32_t to_end, uint32_t where) const {
        return pages <= to_end || give_up(kGaveBadItem, {where, cb, pages, to_end}, kCauseWraps);
    }

private:
    KM_INLINE void record_wait(const Wait& wait) const {
        if (status_->gave == kGaveNone) {
            status_->wait = wait.where;
            status_->a = wait.a, status_->b = wait.b, status_->c = wait.c;
        }
    }

    volatile km_control_t* block_;
    volatile km_status_t* status_;
    uint32_t me_;
    uint32_t wait_limit_;
};

}  // namespace km
