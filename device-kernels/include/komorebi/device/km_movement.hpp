// Both movers on one stream. `movement.cpp` is compiled for each of them, and each moves the blocks
// that the stream's pattern gives it, over its own NoC. This includes km_ask.hpp.
#pragma once

#include "komorebi/device/km_ask.hpp"
#include "komorebi/device/km_pattern.hpp"

namespace km {

constexpr uint32_t kMoveRead = 0;   // from the tensor into this mover's half
constexpr uint32_t kMoveWrite = 1;  // from the half to the tensor

#ifndef COMPILE_FOR_TRISC

/// The mover that this kernel is compiled for.
constexpr uint32_t kMover = NOC_INDEX == 0 ? kMoverA : kMoverB;

/// A walk over a tensor, made `repetitions` times, between it and a pair of buffers.
template <class Accessor>
struct Stream {
    KM_INLINE Stream(uint32_t direction, const Accessor& accessor, const Walk& walk,
                     uint32_t repetitions, const BufferPair& pair, const Pattern& pattern)
        : direction(direction),
          accessor(accessor),
          walk(walk),
          repetitions(repetitions),
          pair(pair),
          pattern(pattern) {}

    KM_INLINE Stream(uint32_t direction, const Accessor& accessor, uint32_t first_page,
                     uint32_t tiles, uint32_t tiles_per_block, uint32_t repetitions,
                     const BufferPair& pair, const Pattern& pattern)
        : Stream(direction, accessor, Walk::run(first_page, tiles, tiles_per_block), repetitions,
                 pair, pattern) {}

    uint32_t direction;
    Accessor accessor;
    Walk walk;
    uint32_t repetitions;
    BufferPair pair;
    Pattern pattern;
};

/// What one mover did in a move().
struct Moved {
    uint32_t tiles = 0;
    uint32_t cycles = 0;
};

namespace detail {

/// Buffers, a bit for each, by direction.
struct Halves {
    uint32_t of[2] = {0, 0};
};

/// This mover's place in a stream.
template <class Accessor>
class Cursor {
public:
    KM_INLINE explicit Cursor(const Stream<Accessor>& stream)
        : stream_(stream), cb_(stream.pair.half(kMover)), item_(stream.walk.tiles_per_block) {}

    /// Checks the stream, adds its half to `used`, and finds the first block. False: it gave up.
    KM_RUNTIME bool open(const Core& core, Halves& used) {
        const auto refuse = [&](uint32_t cause, uint32_t a, uint32_t b, uint32_t c) KM_LAMBDA {
            return core.give_up(kGaveBadItem, {kWhereData, a, b, c}, cause);
        };
        const Pattern& pattern = stream_.pattern;
        if (!pattern.valid()) {
            return refuse(kCausePattern, pattern.length, pattern.owners, 0);
        }
        if (!stream_.walk.valid() || stream_.direction > kMoveWrite) {
            return refuse(kCauseWalk, stream_.walk.rows, stream_.walk.columns, item_);
        }
        if (pattern.owners == (kMover == kMoverA ? (1u << pattern.length) - 1 : 0)) {
            return true;
        }
        if (target::buffer_pages(cb_) % item_ != 0) {
            return refuse(kCauseHalfSize, cb_, item_, target::buffer_pages(cb_));
        }
        page_bytes_ = target::buffer_page_bytes(cb_);
        if (stream_.accessor.get_aligned_page_size() > page_bytes_) {
            return refuse(kCausePageSmall, cb_, stream_.accessor.get_aligned_page_size(),
                          page_bytes_);
        }
        used.of[stream_.direction] |= bit();
        rounds_ = stream_.walk.blocks == 0 ? 0 : stream_.repetitions;
        seek();
        return true;
    }

    KM_INLINE bool done() const { return rounds_ == 0; }

    /// Whether its next block has room, or data.
    KM_RUNTIME bool ready() const {
        return !done() &&
               (reads() ? target::pages_free(cb_, item_) : target::pages_filled(cb_, item_));
    }

    KM_INLINE Wait wait() const { return {kWhereData, cb_, item_, reads()}; }

    /// Starts the next block, if it is ready and no other stream has `started` one in that half.
    KM_RUNTIME bool start(const Core& core, Halves& started, Moved& moved) {
        moving_ = !(started.of[stream_.direction] & bit()) && ready();
        if (!moving_) {
            return true;
        }
        if (!(reads() ? core.reserve(cb_, item_) : core.wait_front(cb_, item_))) {
            return false;
        }
        started.of[stream_.direction] |= bit();
        const Walk& walk = stream_.walk;
        const bool last = block_ + 1 == walk.blocks;
        const uint32_t rows = last ? walk.last_rows : walk.rows;
        const uint32_t columns = last ? walk.last_columns : walk.columns;
        const uint32_t item = reads() ? get_write_ptr(cb_) : get_read_ptr(cb_);
        target::charge(cost::kMoveBlock);
        for (uint32_t row = 0; row < rows; row++) {
            uint32_t page = walk.first_page + block_ * walk.block_step + row * walk.row_step;
            uint32_t address = item + row * walk.row_pitch * page_bytes_;
            for (uint32_t column = 0; column < columns; column++) {
                if (reads()) {
                    noc_async_read_page(page, stream_.accessor, address);
                } else {
                    noc_async_write_page(page, stream_.accessor, address);
                }
                page += walk.column_step;
                address += page_bytes_;
            }
        }
        moved.tiles += rows * columns;
        return true;
    }

    /// Follows the barrier: pushes or pops the block that it started.
    KM_RUNTIME void finish() {
        if (!moving_) {
            return;
        }
        if (reads()) {
            cb_push_back(cb_, item_);
        } else {
            cb_pop_front(cb_, item_);
        }
        step();
        seek();
    }

private:
    KM_INLINE bool reads() const { return stream_.direction == kMoveRead; }
    KM_INLINE uint32_t bit() const { return 1u << cb_ % 32; }

    KM_INLINE void step() {
        pattern_index_ = pattern_index_ + 1 == stream_.pattern.length ? 0 : pattern_index_ + 1;
        if (++block_ == stream_.walk.blocks) {
            block_ = 0;
            rounds_--;
        }
    }

    /// Skips the other mover's blocks.
    KM_INLINE void seek() {
        while (!done() && (stream_.pattern.owners >> pattern_index_ & 1) != kMover) {
            step();
        }
    }

    const Stream<Accessor>& stream_;
    const uint32_t cb_;
    const uint32_t item_;
    uint32_t page_bytes_ = 0;
    uint32_t rounds_ = 0;  // repetitions left, the present one included
    uint32_t block_ = 0;
    uint32_t pattern_index_ = 0;
    bool moving_ = false;
};

/// Gives up if a mover changes from filling a buffer to draining it, or back. On a card that
/// would corrupt the buffer's counters.
KM_RUNTIME bool keep_roles(const Core& core, const Halves& used) {
    volatile km_control_t& control = core.block();
    const uint32_t fills = control.exchange.move_fills[kMover],
                   drains = control.exchange.move_drains[kMover];
    const uint32_t again = (fills | drains) & (used.of[kMoveRead] | used.of[kMoveWrite]);
    const uint32_t changed =
        again & ((fills ^ used.of[kMoveRead]) | (drains ^ used.of[kMoveWrite]));
    for (uint32_t cb = 0; changed != 0; cb++) {
        if (changed >> cb & 1) {
            return core.give_up(kGaveBadItem, {kWhereData, cb}, kCauseHalfRole);
        }
    }
    control.exchange.move_fills[kMover] = fills | used.of[kMoveRead];
    control.exchange.move_drains[kMover] = drains | used.of[kMoveWrite];
    return true;
}

template <class... Accessors>
KM_RUNTIME bool move_all(Moved& moved, const Core& core, Cursor<Accessors>... cursors) {
    Halves used;
    if (!(cursors.open(core, used) && ...) || !keep_roles(core, used)) {
        return false;
    }
    while (!(cursors.done() && ...)) {
        Wait wait = {kWhereData};
        static_cast<void>(((!cursors.done() && (wait = cursors.wait(), true)) || ...));
        const auto ready = [&]() KM_LAMBDA { return !core.stop() && (cursors.ready() || ...); };
        Halves started;
        if (!core.await(ready, wait) || !(cursors.start(core, started, moved) && ...)) {
            return false;
        }
        if (started.of[kMoveRead] != 0) {
            noc_async_read_barrier();
        }
        // A block may be popped once it has left, unless a later pass could read it back.
        if (started.of[kMoveWrite] != 0 && used.of[kMoveRead] != 0) {
            noc_async_write_barrier();
        } else if (started.of[kMoveWrite] != 0) {
            noc_async_writes_flushed();
        }
        (cursors.finish(), ...);
    }
    if (used.of[kMoveWrite] != 0) {
        noc_async_write_barrier();
    }
    return true;
}

template <uint32_t kWhich>
struct MoverLoop {
    using Type = Reader;
};
template <>
struct MoverLoop<kMoverB> {
    using Type = Writer;
};

}  // namespace detail

/// Moves this mover's blocks of all the streams, and returns when they have landed. Each pass
/// starts the next block of every stream that has room or data, waits for them, and pushes or pops
/// them. A short last block still takes a whole item. False: it gave up.
template <class... Accessors>
KM_RUNTIME bool move(Moved& moved, const Core& core, const Stream<Accessors>&... streams) {
    const uint32_t start = wall();
    moved.tiles = 0;
    const bool ok = detail::move_all(moved, core, detail::Cursor<Accessors>(streams)...);
    moved.cycles = wall() - start;
    return ok;
}

template <class... Accessors>
KM_INLINE bool move(const Core& core, const Stream<Accessors>&... streams) {
    Moved moved;
    return move(moved, core, streams...);
}

/// The loop of `movement.cpp`: a Reader on mover A, and a Writer on mover B. Its body returns bool.
class Movement : public detail::MoverLoop<kMover>::Type {
public:
    KM_INLINE static constexpr uint32_t mover() { return kMover; }

    template <class... Accessors>
    KM_INLINE bool move(const Stream<Accessors>&... streams) const {
        return km::move(*this, streams...);
    }
};

#endif

}  // namespace km
