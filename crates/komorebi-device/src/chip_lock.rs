//! Queues those who open a piece of hardware, in this process and in others.

use std::{
    fs::{File, TryLockError},
    path::PathBuf,
    sync::{Condvar, Mutex, PoisonError},
    thread::{self, ThreadId},
    time::Duration,
};

use crate::{DeviceError, Stopwatch};

/// How long a thread waits for a session that it opened itself, and may have handed on.
const WAIT_FOR_SELF: Duration = Duration::from_secs(10);

/// The queue for one target.
#[derive(Debug)]
pub struct Turns {
    target: &'static str,
    /// The thread that took this process's turn.
    holder: Mutex<Option<ThreadId>>,
    returned: Condvar,
}

/// The right to have a target's device open. A process has at most one.
#[derive(Debug)]
pub struct Turn {
    turns: &'static Turns,
    among_processes: Option<File>,
}

impl Turns {
    /// The queue for the target of that name.
    pub const fn new(target: &'static str) -> Self {
        Self { target, holder: Mutex::new(None), returned: Condvar::new() }
    }

    /// Waits until nobody else has the device. `hardware` gives a folder that stands for it, and
    /// words for it.
    pub fn take(
        &'static self,
        hardware: impl FnOnce() -> Result<(PathBuf, String), DeviceError>,
    ) -> Result<Turn, DeviceError> {
        let mut turn = self.in_process(WAIT_FOR_SELF)?;
        let (folder, what) = hardware()?;
        let lock = File::open(folder).and_then(|file| match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => {
                tracing::warn!("waiting for another process to close {what}");
                file.lock().map(|()| file)
            }
            Err(TryLockError::Error(error)) => Err(error),
        });
        turn.among_processes = Some(lock.map_err(DeviceError::io(format!("lock {what}")))?);
        Ok(turn)
    }

    fn in_process(&'static self, patience: Duration) -> Result<Turn, DeviceError> {
        let me = Some(thread::current().id());
        let mut holder = self.holder.lock().unwrap_or_else(PoisonError::into_inner);
        let watch = Stopwatch::start();
        while let Some(sleep) = watch.next_sleep(patience).filter(|_| *holder == me) {
            let waited = self.returned.wait_timeout(holder, sleep);
            holder = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        if *holder == me {
            let reason = format!(
                "this thread already has a session on the {} target, which takes one at a time; \
                 drop that session and its tensors first",
                self.target
            );
            return Err(DeviceError::Unavailable { reason });
        }
        let free = self.returned.wait_while(holder, |holder| holder.is_some());
        *free.unwrap_or_else(PoisonError::into_inner) = me;
        Ok(Turn { turns: self, among_processes: None })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // A child that is between fork and exec shares the lock, so closing may not release it.
        if let Some(file) = self.among_processes.take() {
            let _ = file.unlock();
        }
        *self.turns.holder.lock().unwrap_or_else(PoisonError::into_inner) = None;
        self.turns.returned.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    static TURNS: Turns = Turns::new("test");

    #[test]
    fn another_thread_queues_and_the_holder_is_refused_instead_of_waiting_for_itself() {
        let first = TURNS.in_process(Duration::ZERO).unwrap();
        let other = thread::spawn(|| TURNS.in_process(Duration::ZERO).map(drop));
        let error = TURNS.in_process(Duration::from_millis(20)).map(drop).unwrap_err();
        assert!(error.to_string().contains("already has a session"), "{error}");
        assert!(!other.is_finished());
        drop(first);
        other.join().unwrap().unwrap();
    }
}
