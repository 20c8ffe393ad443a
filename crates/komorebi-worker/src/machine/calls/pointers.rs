//! A kernel's own loads and stores to L1, and the semaphores there.
//!
//! The compiler calls a hook before each access, and the access itself is native. The hook keeps
//! volatile accesses in time order, and wakes whoever polls the word.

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
pub(super) const VOLATILE: u32 = 2;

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
        if kind == VOLATILE | STORE {
            self.in_order()?;
        }
        let range = address..address + bytes as u32;
        let verb = if kind & STORE == 0 { Verb::Loads } else { Verb::Stores };
        let used = L1Use::Bytes { verb, bytes: bytes as u32 };
        self.check_landed(range.clone(), used)?;
        self.check_pointer(range.clone(), kind & STORE != 0)?;
        if kind & STORE == 0 {
            // The instruction itself has been charged, as one that uses the processor's own RAM.
            self.spend(timing::L1_LOAD - timing::scalar::LOAD);
            (self.me().spin.polls, self.me().spin.loaded) = (self.polls, Some(address));
            let verb = if kind & VOLATILE == 0 { Verb::Loads } else { Verb::Polls };
            self.listen(&range, verb, 0)?;
            self.check_shared_word(range, verb, None)?;
        } else {
            self.check_store(&range)?;
            self.check_shared_word(range.clone(), Verb::Stores, None)?;
            self.tell_by_store(address);
            self.check_sent(range.clone(), used)?;
            if kind & VOLATILE != 0 {
                self.hand_over();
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
        self.check_shared_word(address..address + 4, Verb::Stores, Some(value))?;
        self.tell_by_store(address);
        self.tells();
        self.hear_between_commands();
        self.core.shadow.published[self.kernel] = self.use_time();
        self.hand_over();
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
            self.listen(&(address..address + 4), Verb::Waits, found - value)?;
            if at_least {
                return Ok(());
            }
            return self.check_shared_word(address..address + 4, Verb::Waits, Some(value));
        }
        self.pause(Status::Semaphore { address, value, at_least })
    }
}
