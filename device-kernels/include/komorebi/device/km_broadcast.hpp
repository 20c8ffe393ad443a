// Broadcasts: one core sends blocks of pages to the others of its row or column. This includes
// km_worker.hpp.
//
// The buffer holds `window` blocks, and block k lies in slot k % window on every core. Each
// receiver offers the sender a credit for each free slot: `window` at the start, and one for each
// block that its compute pops. The sender multicasts a block once all have room, and then the count
// of blocks.
#pragma once

#include "komorebi/device/km_worker.hpp"

namespace km {

/// The words that the host works out for each core.
struct BroadcastArgs {
    uint32_t broadcast;  // 0 or 1
    uint32_t group;      // of the commands that use it
    uint32_t rank;       // 0 sends, and kBroadcastNone takes no part
    uint32_t receivers;
    uint32_t sender;    // a core number
    uint32_t mc_start;  // the first and the last receiver, as NoC x | y << 16
    uint32_t mc_end;
    uint32_t noc;
    uint32_t cb;
    uint32_t window;  // blocks in the buffer
    uint32_t pages;   // in a block
};

constexpr uint32_t kBroadcastArgs = sizeof(BroadcastArgs) / sizeof(uint32_t);
constexpr uint32_t kBroadcastNone = 0xFF;
constexpr uint32_t kBroadcastMaxWindow = 8;

/// The pages that follow the last block, so that the next broadcast starts in slot 0.
KM_INLINE constexpr uint32_t broadcast_padding(uint32_t pages, uint32_t window, uint32_t blocks) {
    return window == 0 ? 0 : (window - blocks % window) % window * pages;
}

#ifdef COMPILE_FOR_TRISC

namespace detail {

/// Gives up if the pages at the front of a buffer are padding.
KM_RUNTIME bool is_block(const Compute& compute, uint32_t cb) {
    target::fence();
    for (uint32_t id = 0; id < KM_BROADCASTS; id++) {
        volatile km_broadcast_t& state = compute.block().exchange.broadcasts[id];
        if (state.padded_by != 0 && state.cb == cb) {
            return compute.give_up(kGaveBadBroadcast, {kWhereComputeInput, id, cb},
                                   kCauseNoBroadcastEnd);
        }
    }
    return true;
}

}  // namespace detail

/// Waits for the next block. False: it gave up.
KM_RUNTIME bool broadcast_receive(const Compute& compute, uint32_t cb, uint32_t pages) {
    UNPACK((compute.block().exchange.compute_pops =
                compute.block().exchange.compute_pops | 1u << cb % 32));
    if (!compute.wait_front(cb, pages)) {
        return false;
    }
    uint32_t ok = 0;
    UNPACK((ok = detail::is_block(compute, cb)));
    return target::share_from_unpack(ok);
}

/// Frees the block's slot for the sender.
KM_INLINE void broadcast_done(uint32_t cb, uint32_t pages) { cb_pop_front(cb, pages); }

/// Follows the last of `blocks` blocks, and pops the padding. False: it gave up.
KM_RUNTIME bool broadcast_end(const Compute& compute, uint32_t cb, uint32_t pages, uint32_t window,
                              uint32_t blocks) {
    const uint32_t padding = broadcast_padding(pages, window, blocks);
    if (padding == 0) {
        return true;
    }
    if (!compute.wait_front(cb, padding)) {
        return false;
    }
    cb_pop_front(cb, padding);
    return true;
}

#else

/// One core's part in a broadcast, for one command. Blocks go in order from 0.
///
/// A call that returns false or 0 has given up: ok() turns false, and the body must return.
class Broadcast {
public:
    /// Takes its words from the mover's own arguments, and waits for the buffer to be empty.
    KM_RUNTIME Broadcast(const Core& core, const km_command_t& command, uint32_t first_arg)
        : core_(core) {
        target::charge(cost::kBroadcastStart);
        uint32_t next = first_arg;
        const auto word = [&]() KM_LAMBDA { return core.arg(next++); };
        args_ = {word(), word(), word(), word(), word(), word(),
                 word(), word(), word(), word(), word()};
        ok_ = check(command, first_arg) && (!included() || begin(command));
    }

    Broadcast(const Broadcast&) = delete;

    KM_INLINE bool ok() const { return ok_; }
    /// Whether this core sends or receives. One that does neither need make no other call.
    KM_INLINE bool included() const { return args_.rank != kBroadcastNone; }
    KM_INLINE bool sender() const { return args_.rank == 0; }
    KM_INLINE uint32_t rank() const { return args_.rank; }
    KM_INLINE uint32_t pages() const { return args_.pages; }
    KM_INLINE uint32_t window() const { return args_.window; }
    /// The blocks that this core has sent or received.
    KM_INLINE uint32_t blocks() const { return blocks_; }

    /// The sender: waits until its own compute has freed the slot of block `k`, and returns the
    /// slot's L1 address. It may reserve up to a window ahead of its casts.
    KM_RUNTIME uint32_t reserve(uint32_t k) {
        if (!allowed(sender(), k - blocks_ < window() && k <= reserved_, k) ||
            (k >= window() && !await_pops(k - window() + 1))) {
            return 0;
        }
        cb_reserve_back(args_.cb, (k - blocks_ + 1) * pages());
        reserved_ += k == reserved_;
        return slot_address(k);
    }

    /// The sender: waits for this kernel's reads and for room on all receivers, sends block `k`,
    /// and pushes it to its own compute too.
    KM_RUNTIME bool cast(uint32_t k) {
        if (!allowed(sender(), k == blocks_ && k < reserved_, k)) {
            return false;
        }
        noc_async_read_barrier();
        target::charge(cost::kBroadcastBlock);
        if (args_.receivers > 0) {
            if (!await_credits(k + 1)) {
                return false;
            }
            target::fence();
            multicast(slot_address(k), pages() * target::buffer_page_bytes(args_.cb));
            noc_async_write_barrier();
            state().valid.value = k + 1;
            target::fence();
            multicast(address(offsetof(km_broadcast_t, valid)), sizeof(km_chunk_t));
        }
        push(pages());
        blocks_++;
        return true;
    }

    /// A receiver: waits for block `k`, and pushes it to compute.
    KM_RUNTIME bool arrive(uint32_t k) {
        if (!allowed(included() && !sender(), k == blocks_, k) ||
            (k >= window() && !await_pops(k - window() + 1))) {
            return false;
        }
        const auto landed = [&]() KM_LAMBDA { return state().valid.value > k; };
        const auto ready = [&]() KM_LAMBDA { return landed() || (count_pops(blocks_), landed()); };
        if (!(ok_ = core_.await(ready, {kWhereBroadcastValid, args_.broadcast, k, args_.sender}))) {
            return false;
        }
        push(pages());
        count_pops(blocks_++);
        return true;
    }

    /// Every core, even after no blocks: waits until compute has popped them all, and pushes the
    /// padding for broadcast_end(). The sender also waits for every receiver's last pop.
    KM_RUNTIME bool finish() {
        if (!ok_ || !included() || finished_) {
            return ok_;
        }
        finished_ = true;
        if (!await_pops(blocks_)) {
            return false;
        }
        if (const uint32_t padding = broadcast_padding(pages(), window(), blocks_)) {
            state().cb = args_.cb;
            target::publish(&state().padded_by, number_);
            push(padding);
        }
        if (!sender()) {
            noc_async_atomic_barrier();
            return true;
        }
        if (!await_credits(window() + blocks_)) {
            return false;
        }
        for (uint32_t rank = 1; rank <= args_.receivers; rank++) {
            state().spent[rank] = state().spent[rank] + window() + blocks_;
        }
        noc_async_write_barrier();
        return true;
    }

private:
    /// How long after compute's body has returned its last pop may take to show, in cycles.
    static constexpr uint32_t kPopDelay = 16384;

    KM_INLINE volatile km_broadcast_t& state() const {
        return core_.block().exchange.broadcasts[args_.broadcast];
    }

    KM_INLINE uint32_t address(uint32_t offset) const {
        return core_.control(offsetof(km_control_t, exchange.broadcasts) +
                             args_.broadcast * sizeof(km_broadcast_t) + offset);
    }

    KM_INLINE uint32_t slot_address(uint32_t k) const {
        return target::buffer_base(args_.cb) +
               k % window() * pages() * target::buffer_page_bytes(args_.cb);
    }

    KM_RUNTIME bool refuse(uint32_t cause, uint32_t a, uint32_t b = 0, uint32_t c = 0) {
        return ok_ = core_.give_up(kGaveBadBroadcast, {kWhereBroadcastBegin, a, b, c}, cause);
    }

    KM_RUNTIME bool check(const km_command_t& command, uint32_t first_arg) {
        const bool member = args_.rank <= args_.receivers && args_.receivers < KM_BROADCAST_RANKS &&
                            args_.sender < core_.args().cores && args_.noc == noc_index &&
                            args_.cb < 32 && window() - 1 < kBroadcastMaxWindow && pages() > 0;
        if (args_.broadcast >= KM_BROADCASTS || (included() && !member)) {
            return refuse(kCauseBroadcastWords, first_arg);
        }
        if (args_.group != command.group) {
            return refuse(kCauseBroadcastGroup, args_.broadcast, args_.group, command.group);
        }
        return !included() || target::buffer_pages(args_.cb) == window() * pages() ||
               refuse(kCauseBroadcastBuffer, args_.cb, window() * pages(),
                      target::buffer_pages(args_.cb));
    }

    KM_RUNTIME bool begin(const km_command_t& command) {
        const uint32_t all = window() * pages();
        const auto empty = [&]() KM_LAMBDA { return target::pages_free(args_.cb, all); };
        const Wait wait = {kWhereBroadcastBegin, args_.broadcast, args_.cb};
        volatile km_control_t& control = core_.block();
        const uint32_t number = noc_index == 0 ? control.offered : control.writer_took;
        const uint32_t last = state().padded_by;
        if (!core_.claim_ports(command, kWhereBroadcastBegin) ||
            !await_compute(empty, last != 0 ? last : number, wait, kCauseNoBroadcastEnd)) {
            return false;
        }
        if (target::pages_to_end_at_back(args_.cb) != all) {
            return refuse(kCauseNoBroadcastEnd, args_.broadcast, args_.cb);
        }
        state().padded_by = 0;
        number_ = number;
        if (!sender()) {
            state().valid.value = 0;
            target::fence();
            offer(window());
        }
        return true;
    }

    KM_RUNTIME bool allowed(bool role, bool in_order, uint32_t k) {
        return ok_ && (role || refuse(kCauseBroadcastRole, args_.broadcast, args_.rank)) &&
               ((in_order && !finished_) ||
                refuse(kCauseBroadcastOrder, args_.broadcast, k, blocks_));
    }

    KM_RUNTIME void push(uint32_t count) {
        cb_reserve_back(args_.cb, count);
        cb_push_back(args_.cb, count);
    }

    KM_RUNTIME void multicast(uint32_t from, uint32_t bytes) const {
        const uint32_t x = args_.mc_start & 0xFFFF, y = args_.mc_start >> 16;
        if (args_.receivers == 1) {
            noc_async_write(from, get_noc_addr(x, y, from), bytes);
        } else {
            const uint64_t to =
                get_noc_multicast_addr(x, y, args_.mc_end & 0xFFFF, args_.mc_end >> 16, from);
            noc_async_write_multicast(from, to, bytes, args_.receivers);
        }
    }

    KM_INLINE void offer(uint32_t slots) const {
        const uint32_t word =
            address(offsetof(km_broadcast_t, credits) + rank() * sizeof(uint32_t));
        noc_semaphore_inc(core_.core_noc(args_.sender, word), slots);
    }

    /// Counts the blocks, of the first `limit`, that compute has popped. A receiver tells the
    /// sender.
    KM_RUNTIME void count_pops(uint32_t limit) {
        while (popped_ < limit &&
               target::pages_free(args_.cb, (window() - (blocks_ - popped_) + 1) * pages())) {
            popped_++;
            if (!sender()) {
                offer(1);
            }
        }
    }

    KM_RUNTIME bool await_pops(uint32_t count) {
        while (popped_ < count) {
            const uint32_t block = popped_;
            const auto popped = [&]() KM_LAMBDA { return count_pops(count), popped_ > block; };
            const Wait wait = {kWhereBroadcastFree, args_.broadcast, block, args_.cb};
            if (!await_compute(popped, number_, wait, kCauseNotPopped)) {
                return false;
            }
        }
        return true;
    }

    /// Waits for pops, and gives up with `cause` if compute leaves the body of this core's command
    /// `number` without making them.
    template <class Ready>
    KM_RUNTIME bool await_compute(Ready ready, uint32_t number, const Wait& wait, uint32_t cause) {
        volatile km_control_t& control = core_.block();
        bool done = false;
        const auto decided = [&]() KM_LAMBDA {
            return (done = ready()) || (!newer(number, control.compute_done) &&
                                        control.exchange.compute_pops >> args_.cb & 1);
        };
        if (!core_.await(decided, wait)) {
            return ok_ = false;
        }
        for (const uint64_t until = done ? 0 : target::now() + kPopDelay; !done && !ready();) {
            if (core_.stop()) {
                return ok_ = core_.give_up(kGaveStop, wait);
            }
            if (target::now() >= until) {
                return ok_ = core_.give_up(kGaveBadBroadcast, wait, cause);
            }
            target::sleep(until);
        }
        return true;
    }

    /// Waits until each receiver has offered `count` slots.
    KM_RUNTIME bool await_credits(uint32_t count) {
        for (uint32_t rank = 1; ok_ && rank <= args_.receivers; rank++) {
            const auto offered = [&]() KM_LAMBDA {
                return state().credits[rank] - state().spent[rank] >= count;
            };
            const uint32_t pops = count > window() ? count - window() : 0;
            target::charge(cost::kBroadcastRank);
            // A receiver that is stuck on its own compute should give up first.
            ok_ = offered() ||
                  core_.await(offered, {kWhereBroadcastDone, args_.broadcast, pops, rank}, 2);
        }
        return ok_;
    }

    const Core& core_;
    BroadcastArgs args_;
    uint32_t number_ = 0;  // of this command, among this core's
    uint32_t blocks_ = 0;
    uint32_t reserved_ = 0;
    uint32_t popped_ = 0;
    bool ok_ = false;
    bool finished_ = false;
};

#endif

}  // namespace km
