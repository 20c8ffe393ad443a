//! How a stream or a graph ended.

use super::Register;
use crate::{Elapsed, base::abi, run::Ending};

/// What a stream or a graph left behind.
///
/// The [module](crate::engines) has an example.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    value: u32,
    pub(crate) registers: [u32; abi::REGISTERS as usize],
    rounds: u32,
    commands: u32,
    progress: Vec<u32>,
    cancelled: bool,
    elapsed: Elapsed,
}

impl Outcome {
    pub(super) fn new(Ending { note, progress, elapsed, .. }: &Ending) -> Self {
        let abi::Note { value, reason, rounds, commands, registers, .. } = *note;
        let (progress, cancelled) = (progress.clone(), reason == abi::REASON_CANCELLED);
        Self { value, registers, rounds, commands, progress, cancelled, elapsed: *elapsed }
    }

    /// What a stream gave to [`halt`](super::Stream::halt), or else 0.
    pub fn value(&self) -> u32 {
        self.value
    }

    /// The last value of one of its registers.
    pub fn register(&self, register: Register) -> u32 {
        self.registers.get(register.0 as usize).copied().unwrap_or(0)
    }

    /// The rounds that a graph completed.
    pub fn rounds(&self) -> u32 {
        self.rounds
    }

    /// The commands that it issued, all of which have ended.
    pub fn commands(&self) -> u32 {
        self.commands
    }

    /// Every word that it sent to the host, in order.
    pub fn progress(&self) -> &[u32] {
        &self.progress
    }

    /// Whether [`Run::cancel`](crate::Run::cancel) cut it short.
    pub fn cancelled(&self) -> bool {
        self.cancelled
    }

    /// The time from its start to its end.
    pub fn elapsed(&self) -> Elapsed {
        self.elapsed
    }
}
