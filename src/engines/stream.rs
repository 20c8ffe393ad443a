//! Streams: sequential programs that submit commands.

use std::{
    ops::{Deref, DerefMut},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{Bytecode, Code, Operand, Register, Task, bytecode::Settings, code::Op};
use crate::{
    Result,
    base::{abi, version::Version},
};

const MAX_OPERATIONS: usize = 65_535;

/// A sequential program that submits commands. It has the operations of [`Code`], and its own.
///
/// ```
/// use komorebi::{Command, engines::{Stream, Task}};
///
/// let mut stream = Stream::new("sweep");
/// let (tile, tiles) = (stream.register(0), stream.input());
/// let top = stream.label();
/// stream.submit(Task::new(Command::new("scale").queued(4)).arg(0, tile));
/// stream.add(tile, tile, 64);
/// stream.jlt(tile, tiles, top);
/// stream.check()?;
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stream {
    version: Version<1>,
    settings: Settings,
    code: Code,
}

impl Stream {
    /// An empty stream. The name appears in errors.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            version: Version,
            settings: Settings::new(name.into(), 1 << 20),
            code: Code::default(),
        }
    }

    /// A register with an initial value. There are 15, inputs included.
    pub fn register(&mut self, value: u32) -> Register {
        self.settings.register(Some(value))
    }

    /// A register whose initial value is the next argument of each start. There can be ten.
    pub fn input(&mut self) -> Register {
        self.settings.register(None)
    }

    /// The seed of [`rand`](Code::rand). The default is 1, and 0 is refused.
    pub fn seed(&mut self, seed: u32) {
        self.settings.seed = seed;
    }

    /// How many operations it may execute before it fails. The default is 2<sup>20</sup>.
    pub fn step_limit(&mut self, steps: u32) {
        self.settings.step_limit = steps;
    }

    /// It fails if it is to execute an operation this long after its start. The default is never.
    pub fn deadline(&mut self, deadline: Duration) {
        self.settings.deadline = Some(deadline);
    }

    /// Submits a command, once there is room for it, and goes on without waiting for its end.
    pub fn submit(&mut self, task: impl Into<Task>) {
        self.code.operations.push(Op::Submit(Box::new(task.into())));
    }

    /// Waits until at most `pending` of its commands have yet to end.
    pub fn wait(&mut self, pending: impl Into<Operand>) {
        self.code.operations.push(Op::Wait(pending.into()));
    }

    /// Waits for the latest command that asked for a result, and takes that. With none it is 0.
    pub fn result(&mut self, to: Register) {
        self.code.operations.push(Op::Result(to));
    }

    /// Sends a word to the host; see [`Run::progress`](crate::Run::progress).
    pub fn event(&mut self, value: impl Into<Operand>) {
        self.code.operations.push(Op::Event(value.into()));
    }

    /// Takes the low 32 bits of a clock that counts cycles. Only differences mean anything.
    pub fn time(&mut self, to: Register) {
        self.code.operations.push(Op::Time(to));
    }

    /// Waits for its commands and ends, with a [value](super::Outcome::value). Running past the
    /// last operation does the same with 0.
    pub fn halt(&mut self, value: impl Into<Operand>) {
        self.code.operations.push(Op::Halt(value.into()));
    }

    /// Checks everything that does not depend on a run. Feeding and uploading do so too.
    pub fn check(&self) -> Result<()> {
        self.lower().map(drop)
    }

    pub(super) fn lower(&self) -> Result<Bytecode<'_>> {
        let mut bytecode = Bytecode::new(abi::SCRIPT_STREAM, &self.settings)?;
        bytecode.append(&self.code, MAX_OPERATIONS)?;
        Ok(bytecode)
    }
}

impl Deref for Stream {
    type Target = Code;

    fn deref(&self) -> &Code {
        &self.code
    }
}

impl DerefMut for Stream {
    fn deref_mut(&mut self) -> &mut Code {
        &mut self.code
    }
}
