//! Loops that only wait.
//!
//! If a kernel's registers and stack repeat and it has changed nothing, its loop can never end by
//! itself. It is then paused until its L1 changes, which spares the time and shows a deadlock at once.

use super::pointers::VOLATILE;
use crate::machine::{
    call::{Call, Step},
    state::{Spin, Status},
};

/// A loop is looked at after this many polls, and again each time that they have doubled.
const FIRST_SPIN_TEST: u64 = 32;
/// The most polls in one turn of a loop that can be recognised.
const MAX_LOOP_POLLS: u64 = 256;
/// A loop that counts its polls never repeats. After so many it is taken to have no limit.
const MAX_COUNTED_POLLS: u64 = 1 << 24;
/// Fuel may run out at any of a loop's blocks, of which so many are remembered.
const MAX_REFUELS: usize = 32;

impl Call<'_, '_> {
    /// A volatile load, or with no bytes a buffer test that failed. The kernel's saved registers
    /// and its stack start at `low`. `wrote` keeps what the first attempt at this call has learnt
    /// of its stores.
    pub fn poll(&mut self, pointer: u64, bytes: u32, wrote: &mut bool, low: usize) -> Step {
        let spinning = Status::Spinning { address: (bytes > 0).then_some(pointer as u32) };
        *wrote |= self.caller.take_wrote();
        self.in_order()?;
        self.polls = if *wrote { 0 } else { self.polls + 1 };
        if self.me().woken
            || (self.polls & !Spin::MARKS >= FIRST_SPIN_TEST && self.repeats(pointer as u32, low))
        {
            self.polls &= Spin::SINCE_RESUME;
            self.rest(spinning)?;
        }
        self.me().spin.polls = self.polls;
        if bytes > 0 { self.access(pointer, bytes.into(), VOLATILE) } else { Ok(()) }
    }

    /// Whether the loop has come round to the same state, and only its own L1 can end it.
    fn repeats(&mut self, address: u32, low: usize) -> bool {
        let (polls, changes, caller) = (self.polls & !Spin::MARKS, self.world.changes, self.caller);
        let (since, me) = (polls - (1 << polls.ilog2()), self.me());
        let state = |spin: &Spin| caller.hash_stack(low) ^ spin.source;
        if since == 0 {
            me.spin = Spin {
                state: state(&me.spin),
                polled: address,
                is_remote: false,
                changes,
                ..me.spin
            };
            me.notified = false;
        }
        let is_endless =
            polls >= MAX_COUNTED_POLLS && address == me.spin.polled && !me.spin.is_remote;
        if !(1..=MAX_LOOP_POLLS).contains(&since)
            || !(is_endless || state(&me.spin) == me.spin.state)
        {
            return false;
        }
        if !me.spin.is_remote {
            return true;
        }
        // Nothing would wake it, so it goes on. The launch stalls once all that runs is such a loop.
        me.spin.futile = Some(me.spin.changes);
        self.polls &= Spin::MARKS;
        false
    }

    /// The kernel reads from a NoC address, which a loop may do in order to poll it.
    #[inline(always)]
    pub(super) fn polls_remotely(&mut self, source: u64) {
        let polls = self.polls;
        let spin = &mut self.me().spin;
        let is_again = std::mem::replace(&mut spin.source, source) == source;
        (spin.polls, spin.is_remote) =
            (if is_again { polls & !Spin::SINCE_REFUEL } else { 0 }, true);
    }

    /// Plain C++ has used up its fuel. The kernel's saved registers and its stack start at `low`.
    pub fn refuel(&mut self, low: usize) -> Step {
        self.check_private()?;
        if self.clock() >= self.core.run_ahead_limit && !self.me().woken {
            return self.pause(Status::Ready { ordered: false });
        }
        if self.caller.take_wrote() {
            self.polls = 0;
        }
        // Threads share their globals, and a library function has no hooks.
        if self.polls & Spin::SINCE_REFUEL == 0
            || self.core.x280.is_some()
            || self.core.unhooked_access
        {
            self.me().refuels.clear();
            self.me().spin.loaded = None;
        } else {
            let (state, me) = (self.caller.hash_stack(low), self.me());
            if me.woken || me.refuels.contains(&state) {
                let address = me.spin.loaded;
                self.rest(Status::Spinning { address })?;
                self.me().refuels.clear();
            } else if me.refuels.len() < MAX_REFUELS {
                me.refuels.push(state);
            } else {
                me.refuels.clear();
            }
        }
        self.me().spin.polls = self.polls | Spin::SINCE_REFUEL;
        Ok(())
    }
}
