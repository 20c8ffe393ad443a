//! Requests to the worker process.
//!
//! One thread at a time holds the connection, and kernels run only while that thread is in
//! `Device::wait`. Another thread that needs the connection raises the interrupt flag. The worker
//! then replies after its current round, and the waiting thread unlocks and later asks again.

use std::{
    mem,
    sync::{MutexGuard, atomic::Ordering::SeqCst},
    time::Duration,
};

use komorebi_device::{Allocation, DeviceError, Kernel, Waited, lock};
use komorebi_worker::protocol::{Action, Notice, Reply, Request};

use super::{Connection, Emulator, State};
use crate::{
    debugger,
    process::{REPLY_TIMEOUT, Worker},
    recording,
    symbols::Symbols,
};

impl Emulator {
    /// Locks the connection, and interrupts a wait that holds it.
    pub(super) fn connection(&self) -> MutexGuard<'_, Connection> {
        self.contenders.fetch_add(1, SeqCst);
        self.interrupt.set(true);
        let connection = lock(&self.connection);
        self.contenders.fetch_sub(1, SeqCst);
        connection
    }

    /// Queues a notice for the launch, if there is one. It goes with the next request.
    pub(super) fn notify(&self, state: &mut State, notice: Notice) {
        if let Some(notices) = &mut state.notices {
            notices.push(notice);
            self.interrupt.set(true);
        }
    }

    /// Sends a request and waits for its reply. It starts the worker if none is running.
    pub(super) fn ask(
        &self,
        connection: &mut Connection,
        action: Action,
        timeout: Duration,
    ) -> Result<Reply, DeviceError> {
        let worker = match &mut connection.worker {
            Some(worker) => worker,
            none => none.insert(Worker::start(&self.memory.0, &self.settings)?),
        };
        let notices = lock(&self.state).notices.as_mut().map(mem::take).unwrap_or_default();
        worker.ask(&Request { notices, action }, timeout).inspect_err(|error| {
            self.lose_worker(connection, error.to_string());
        })
    }

    /// Sends a request about the launch. `None`: there is none, or the worker has died.
    pub(super) fn ask_launch(&self, connection: &mut Connection, action: Action) -> Option<Reply> {
        connection.launch.as_ref()?;
        self.ask(connection, action, REPLY_TIMEOUT).ok()
    }

    /// What finds source lines in the launch's kernels, if there is a launch.
    pub(super) fn symbols<'a>(&'a self, connection: &'a Connection) -> Option<Symbols<'a>> {
        Some(Symbols::new(&self.compiler.get()?.cache, connection.launch.as_ref()?))
    }

    /// Sends a request that needs no launch. If the worker has died, it tries a new one.
    pub(super) fn ask_or_restart(
        &self,
        connection: &mut Connection,
        action: Action,
        timeout: Duration,
    ) -> Result<(), DeviceError> {
        let retry = connection.worker.is_some().then(|| action.clone());
        let reply = match (self.ask(connection, action, timeout), retry) {
            (Err(_), Some(action)) => self.ask(connection, action, timeout),
            (reply, _) => reply,
        };
        match reply? {
            Reply::Done => Ok(()),
            Reply::Unrepresentable { index, value } => {
                Err(DeviceError::Unrepresentable { index, value })
            }
            Reply::Failed { reason } => Err(DeviceError::Lost { reason }),
            _ => Err(self.wrong_reply(connection)),
        }
    }

    pub(super) fn lose_worker(&self, connection: &mut Connection, reason: String) {
        connection.worker = None;
        if connection.launch.take().is_some() {
            connection.lost = Some(reason);
        }
        lock(&self.state).notices = None;
    }

    pub(super) fn wrong_reply(&self, connection: &mut Connection) -> DeviceError {
        let reason = "the emulator's worker gave a wrong answer; a kernel may have overwritten it";
        self.lose_worker(connection, reason.into());
        DeviceError::Lost { reason: reason.into() }
    }

    /// Locks the connection in order to change a tensor. Buffer pages that alias the tensor are
    /// copied first.
    pub(super) fn unalias(&self, allocation: &Allocation) -> MutexGuard<'_, Connection> {
        let mut connection = self.connection();
        // If the worker has died, no page aliases anything, and the next wait reports its death.
        self.ask_launch(&mut connection, Action::Unalias { address: allocation.address });
        connection
    }

    /// Lets the kernels run. Returns `None` if another thread interrupted them.
    pub(super) fn advance(
        &self,
        connection: &mut Connection,
        action: Action,
        wall: Duration,
    ) -> Result<Option<Waited>, DeviceError> {
        if connection.launch.is_none() {
            let reason = connection.lost.clone().unwrap_or_else(|| "nothing is launched".into());
            return Err(DeviceError::Lost { reason });
        }
        let reply = self.ask(connection, action, wall.saturating_add(REPLY_TIMEOUT))?;
        let Reply::Advanced { waited, clock, prints, warnings, fault } = reply else {
            return Err(self.wrong_reply(connection));
        };
        self.clock.store(clock, SeqCst);
        let mut state = lock(&self.state);
        let printed = !prints.is_empty();
        state.prints.extend(prints);
        let posted = state.notices.iter().flatten().any(|it| matches!(it, Notice::Posted { .. }));
        drop(state);
        let mut symbols = self.symbols(connection).expect("the launch is still there");
        for report in warnings.into_iter().map(|finding| symbols.report(finding)) {
            lock(&self.state).warn(report);
        }
        if let Some(report) = fault.map(|finding| symbols.report(finding)) {
            drop(symbols);
            self.fetch_recording(connection, true);
            // A kernel that has faulted may have damaged the process first.
            self.lose_worker(connection, report.to_string());
            return Err(DeviceError::Fault(report.into()));
        }
        // If kernels have printed, the caller takes the prints and waits again.
        let waited = waited.filter(|&waited| waited != Waited::Stalled || !posted);
        Ok(waited.or(printed.then_some(Waited::TimedOut)))
    }

    /// Fetches what the worker has recorded. If that fails, the next wait says why.
    pub(super) fn fetch_recording(&self, connection: &mut Connection, last: bool) {
        if connection.record.is_some()
            && let Some(Reply::Recorded { recording }) =
                self.ask_launch(connection, Action::TakeRecording { last })
        {
            let resolved = self.symbols(connection).map(|it| recording::resolve(recording, it));
            connection.recordings.extend(resolved);
        }
    }

    /// Waits until gdb has attached, if the launch has kernels on the core.
    pub(super) fn await_gdb(
        &self,
        connection: &mut Connection,
        core: u32,
    ) -> Result<(), DeviceError> {
        let reply = self.ask(connection, Action::Locate { core }, REPLY_TIMEOUT)?;
        let (Reply::Located { addresses }, Some(worker), Some(images)) =
            (reply, &connection.worker, &connection.launch)
        else {
            return Err(self.wrong_reply(connection));
        };
        let kernels = Kernel::ALL.into_iter().zip(addresses);
        let kernels: Vec<_> = kernels
            .flat_map(|(kernel, at)| images.of(core, kernel).map(|path| path.as_path()).zip(at))
            .collect();
        if kernels.is_empty() {
            return Ok(());
        }
        debugger::await_gdb(self.compiler()?.cache.root(), worker.id(), &kernels)
    }
}
