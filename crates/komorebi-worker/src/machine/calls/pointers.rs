//! A kernel's own loads and stores to L1, and the semaphores there.
//!
//! The compiler calls a hook before each access, and the access itself is native. The hook keeps
//! volatile accesses in time order, wakes whoever polls the word, and parks a loop that only polls.

use komorebi_faults::{L1Use, ProcessorFault, Verb};

use crate::{
    machine::{
        call::{Call, Step},
        state::{Core, Status},
        timing,
    },
    native::{CommandState, L1Window},
    protocol::layout::L1_BYTES,
};

/// Bits of an access's kind, as in `komorebi/emulator/hooks.h`.
const STORE: u32 = 1;
const VOLATILE: u32 = 2;

/// A loop is looked at after this many polls, and again each time that they have doubled.
const FIRST_SPIN_TEST: u64 = 32;
/// The most polls in one turn of a loop that can be recognised.
const MAX_LOOP_POLLS: u64 = 16;

impl Call<'_, '_> {
    /// The L1 address that a pointer means: one from `km::l1()`, or an address that was cast.
    fn l1_address(&mut self, pointer: u64, bytes: u64) -> Step<u32> {
        let address = pointer as u32;
        let high = pointer - u64::from(address);
        let lowest = if high == 0 { L1Window::START } else { 0 };
        let ours = high == 0 || high == self.core.l1.base() as u64;
        if ours && address >= lowest && bytes.saturating_add(address.into()) <= L1_BYTES.into() {
            return Ok(address);
        }
        let fault = match self.core.x280 {
            Some(_) => ProcessorFault::BadPointerInThread,
            None => {
                let (address, l1) = (ours.then_some(address), L1Window::START..L1_BYTES);
                ProcessorFault::OutsideL1 { address, bytes, l1 }
            }
        };
        Err(self.fail(fault))
    }

    /// The kernel is about to load or store through a pointer.
    pub fn access(&mut self, pointer: u64, bytes: u64, kind: u32) -> Step {
        let address = self.l1_address(pointer, bytes)?;
        if kind & VOLATILE != 0 {
            self.in_order()?;
        }
        let range = address..address + bytes as u32;
        let verb = if kind & STORE == 0 { Verb::Loads } else { Verb::Stores };
        let used = L1Use::Bytes { verb, bytes: bytes as u32 };
        self.check_landed(range.clone(), used)?;
        if kind & STORE == 0 {
            // The instruction itself has been charged, as one that uses the processor's own RAM.
            self.spend(timing::L1_LOAD - timing::scalar::LOAD);
            self.me().spin.polls = self.polls;
        } else {
            self.check_sent(range.clone(), used)?;
            if kind & VOLATILE != 0 {
                self.signal();
            }
            // A plain store may be far ahead of the other kernels, so it does not move their clocks.
            let time = if kind & VOLATILE == 0 { 0 } else { self.clock() };
            let (last, all) = self.core.stored.take().unwrap_or((time, range.clone()));
            self.core.stored =
                Some((last.max(time), all.start.min(range.start)..all.end.max(range.end)));
        }
        self.core.l1.read(address, bytes as u32, &self.world.dram);
        if pointer >> 32 == 0 {
            self.world.window.take(self.core.index);
        }
        Ok(())
    }

    /// A volatile load, or with no bytes a buffer test that failed. The kernel's saved registers
    /// and its stack start at `low`. If they repeat and the kernel has stored nothing, its loop can
    /// never end by itself, so it waits for a change instead of burning time. `wrote` keeps what the
    /// first attempt at this call has learnt of its stores.
    pub fn poll(&mut self, pointer: u64, bytes: u32, wrote: &mut bool, low: usize) -> Step {
        let spinning = Status::Spinning { address: (bytes > 0).then_some(pointer as u32) };
        *wrote |= self.caller.take_wrote();
        self.in_order()?;
        self.polls = if *wrote { 0 } else { self.polls + 1 };
        if self.me().woken {
            self.polls = 0;
            self.rest(spinning)?;
        } else if self.polls >= FIRST_SPIN_TEST {
            let since = self.polls - (1 << self.polls.ilog2());
            if since == 0 {
                self.me().spin.state = self.caller.hash_stack(low);
                self.me().notified = false;
            } else if since <= MAX_LOOP_POLLS && self.caller.hash_stack(low) == self.me().spin.state
            {
                self.polls = 0;
                self.rest(spinning)?;
            }
        }
        self.me().spin.polls = self.polls;
        if bytes > 0 { self.access(pointer, bytes.into(), 0) } else { Ok(()) }
    }

    /// Stores a word that another kernel, or the host, waits for.
    pub fn publish(&mut self, pointer: u64, value: u32) -> Step {
        let address = self.l1_address(pointer, 4)?;
        self.in_order()?;
        if self.caller.command_state() == CommandState::BetweenCommands {
            self.check_command_end()?;
        } else if self.core.l1.word(address, &self.world.dram) != value {
            self.check_sent(address..address + 4, L1Use::SetWord)?;
        }
        self.spend(timing::L1_STORE);
        self.signal();
        self.core.l1.overwrite(address, 4, &self.world.dram).copy_from_slice(&value.to_le_bytes());
        self.core.l1_changed(self.clock(), address..address + 4, Some(self.kernel));
        Ok(())
    }

    pub fn semaphore_address(&mut self, id: u32) -> Step<u32> {
        let semaphores = self.core.semaphores;
        if id >= semaphores {
            return Err(self.fail(ProcessorFault::NoSemaphore { id, semaphores }));
        }
        self.me().spin.polls = self.polls;
        Ok(Core::semaphore(id))
    }

    pub fn semaphore_wait(&mut self, pointer: u64, value: u32, at_least: bool) -> Step {
        let address = self.l1_address(pointer, 4)?;
        self.in_order()?;
        let found = self.core.l1.word(address, &self.world.dram);
        if found == value || (at_least && found > value) {
            self.spend(timing::L1_LOAD);
            return Ok(());
        }
        self.pause(Status::Semaphore { address, value, at_least })
    }
}
