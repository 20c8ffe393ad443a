//! Talking to the worker.
//!
//! One thread at a time does, and kernels run only while one is in `Device::wait`. Another thread
//! that needs the worker raises the interrupt flag, which ends the worker's advance after its round;
//! the waiter steps aside and then asks again.

use std::{
    mem,
    sync::{MutexGuard, atomic::Ordering::SeqCst},
    time::Duration,
};

use komorebi_device::{
    Allocation, DeviceError, Kernel, Print, Waited,
    recording::{Record, Recording},
};
use komorebi_worker::protocol::{Action, Notice, Outcome, Reply, Request};

use super::{Books, Emulator, lock};
use crate::{
    debugger,
    launch::Images,
    process::{REPLY_TIMEOUT, Worker},
    recording,
    symbols::{self, Symbols},
};

/// The right to talk to the worker.
#[derive(Debug, Default)]
pub(super) struct Line {
    /// Started when first needed, and again after it has been lost.
    pub worker: Option<Worker>,
    /// The launch that this worker holds.
    pub launch: Option<Images>,
    /// Why the launch is gone, until it is finished.
    pub lost: Option<String>,
    /// What is recorded of launches, and what has been and was not yet taken.
    pub record: Option<Record>,
    pub recordings: Vec<Recording>,
}

impl Emulator {
    /// Takes the line, from a waiter if need be.
    pub(super) fn line(&self) -> MutexGuard<'_, Line> {
        self.contenders.fetch_add(1, SeqCst);
        self.interrupt.set(true);
        let line = lock(&self.line);
        self.contenders.fetch_sub(1, SeqCst);
        line
    }

    pub(super) fn note(&self, books: &mut Books, note: Notice) {
        if let Some(notes) = &mut books.notes {
            notes.push(note);
            self.interrupt.set(true);
        }
    }

    pub(super) fn ask(
        &self,
        line: &mut Line,
        action: Action,
        patience: Duration,
    ) -> Result<Reply, DeviceError> {
        let worker = match &mut line.worker {
            Some(worker) => worker,
            none => none.insert(Worker::start(&self.memory.0, &self.settings)?),
        };
        let notes = lock(&self.books).notes.as_mut().map(mem::take).unwrap_or_default();
        worker.ask(&Request { notices: notes, action }, patience).inspect_err(|error| {
            self.lose_worker(line, error.to_string());
        })
    }

    /// For what needs no launch, and so can be asked again of a new worker.
    pub(super) fn ask_anyone(
        &self,
        line: &mut Line,
        action: Action,
        patience: Duration,
    ) -> Result<(), DeviceError> {
        let retry = line.worker.is_some().then(|| action.clone());
        let reply = match (self.ask(line, action, patience), retry) {
            (Err(_), Some(action)) => self.ask(line, action, patience),
            (reply, _) => reply,
        };
        match reply? {
            Reply::Done => Ok(()),
            Reply::Unrepresentable { index, value } => {
                Err(DeviceError::Unrepresentable { index, value })
            }
            Reply::Failed { reason } => Err(DeviceError::Lost { reason }),
            _ => Err(self.confused(line)),
        }
    }

    pub(super) fn lose_worker(&self, line: &mut Line, reason: String) {
        line.worker = None;
        if line.launch.take().is_some() {
            line.lost = Some(reason);
        }
        lock(&self.books).notes = None;
    }

    pub(super) fn confused(&self, line: &mut Line) -> DeviceError {
        let reason = "the emulator's worker gave a wrong answer; a kernel may have overwritten it";
        self.lose_worker(line, reason.into());
        DeviceError::Lost { reason: reason.into() }
    }

    /// Takes the line in order to change a tensor, of which no core's L1 then depends on the bytes.
    pub(super) fn release(&self, allocation: &Allocation) -> MutexGuard<'_, Line> {
        let mut line = self.line();
        if line.launch.is_some() {
            // A worker that is lost has no L1 left, and the next wait says so.
            let _ =
                self.ask(&mut line, Action::Unalias { address: allocation.address }, REPLY_TIMEOUT);
        }
        line
    }

    /// Runs kernels once. `None`: the host interrupted.
    pub(super) fn advance(
        &self,
        line: &mut Line,
        action: Action,
        wall: Duration,
    ) -> Result<Option<Waited>, DeviceError> {
        if line.launch.is_none() {
            let reason = line.lost.clone().unwrap_or_else(|| "nothing is launched".into());
            return Err(DeviceError::Lost { reason });
        }
        let reply = self.ask(line, action, wall.saturating_add(REPLY_TIMEOUT))?;
        let Reply::Advanced { outcome, clock, prints, warnings, fault } = reply else {
            return Err(self.confused(line));
        };
        self.clock.store(clock, SeqCst);
        let mut books = lock(&self.books);
        let printed = !prints.is_empty();
        books.prints.extend(prints.into_iter().map(|print| Print {
            core: print.core,
            kernel: symbols::kernel(print.kernel),
            text: print.text,
        }));
        let posted = books.notes.iter().flatten().any(|note| matches!(note, Notice::Posted { .. }));
        drop(books);
        if let (false, Some(images)) = (warnings.is_empty(), &line.launch) {
            let mut symbols = Symbols::new(self.compiler()?, images);
            for report in warnings.into_iter().map(|finding| symbols.report(finding)) {
                lock(&self.books).warn(report);
            }
        }
        if let (Some(finding), Some(images)) = (fault, &line.launch) {
            let report = Symbols::new(self.compiler()?, images).report(finding);
            self.gather(line, true);
            // A kernel that has faulted may have damaged the process first.
            self.lose_worker(line, report.to_string());
            return Err(DeviceError::Fault(report.into()));
        }
        Ok(match outcome {
            Outcome::Done => Some(Waited::Done),
            Outcome::TimedOut => Some(Waited::TimedOut),
            Outcome::Stalled if !posted => Some(Waited::Stalled),
            // The caller takes the prints, and waits again.
            _ => printed.then_some(Waited::TimedOut),
        })
    }

    /// Fetches what the worker has recorded. If that fails, the next wait says why.
    pub(super) fn gather(&self, line: &mut Line, last: bool) {
        let wanted = line.record.is_some() && line.launch.is_some();
        let reply = wanted.then(|| self.ask(line, Action::TakeRecording { last }, REPLY_TIMEOUT));
        if let (Some(Ok(Reply::Recorded { recording })), Some(images), Some(compiler)) =
            (reply, &line.launch, self.compiler.get())
        {
            line.recordings.push(recording::resolve(recording, Symbols::new(compiler, images)));
        }
    }

    /// Holds a new launch until gdb has attached, if it has kernels on the core.
    pub(super) fn await_gdb(&self, line: &mut Line, core: u32) -> Result<(), DeviceError> {
        let reply = self.ask(line, Action::Locate { core }, REPLY_TIMEOUT)?;
        let (Reply::Located { addresses }, Some(worker), Some(images)) =
            (reply, &line.worker, &line.launch)
        else {
            return Err(self.confused(line));
        };
        let kernels = Kernel::ALL.into_iter().zip(addresses);
        let kernels: Vec<_> = kernels
            .filter_map(|(kernel, at)| Some((images.of(core, kernel)?.as_path(), at?)))
            .collect();
        if kernels.is_empty() {
            return Ok(());
        }
        debugger::await_gdb(self.compiler()?.cache.root(), worker.id(), &kernels)
    }
}
