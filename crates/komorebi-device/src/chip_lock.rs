//! Gives each chip to one session at a time, among threads and among processes.

use std::{
    collections::BTreeMap,
    fs::{File, TryLockError},
    path::Path,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    thread::{self, ThreadId},
    time::Duration,
};

use crate::{DeviceError, Stopwatch};

/// How long a thread waits for a chip that it opened itself. It may have passed that session to
/// another thread, which is about to close it.
const SELF_TIMEOUT: Duration = Duration::from_secs(10);

/// The names of the chips that this process has open, each with the thread that opened it.
static HOLDERS: Mutex<BTreeMap<String, ThreadId>> = Mutex::new(BTreeMap::new());
static RELEASED: Condvar = Condvar::new();

/// Locks a mutex, even if it is poisoned. No panic leaves the data behind our locks half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The exclusive right to have one chip open.
#[derive(Debug)]
pub struct ChipLock {
    name: String,
    file: Option<File>,
}

impl ChipLock {
    /// Waits until no other thread holds the chip of this name, which completes "a session on ...".
    pub fn take(name: String) -> Result<Self, DeviceError> {
        Self::take_within(name, SELF_TIMEOUT)
    }

    fn take_within(name: String, self_timeout: Duration) -> Result<Self, DeviceError> {
        let (me, watch, mut holders) = (thread::current().id(), Stopwatch::start(), lock(&HOLDERS));
        while let Some(&holder) = holders.get(&name) {
            if holder == me && watch.elapsed() >= self_timeout {
                let reason = format!(
                    "this thread already has a session on {name}, which takes one at a time; drop \
                     that session and its tensors first"
                );
                return Err(DeviceError::Unavailable { reason });
            }
            let waited = RELEASED.wait_timeout(holders, Stopwatch::INTERVAL);
            holders = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        holders.insert(name.clone(), me);
        Ok(Self { name, file: None })
    }

    /// Also waits for other processes, by locking a file or a folder that stands for the chip.
    pub fn and_file(mut self, path: &Path) -> Result<Self, DeviceError> {
        let locked = File::open(path).and_then(|file| match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => {
                tracing::warn!("waiting for another process to close {}", self.name);
                file.lock().map(|()| file)
            }
            Err(TryLockError::Error(error)) => Err(error),
        });
        self.file = Some(locked.map_err(DeviceError::io(format!("lock {}", self.name)))?);
        Ok(self)
    }
}

impl Drop for ChipLock {
    fn drop(&mut self) {
        // A child that is between fork and exec shares the lock, so closing may not release it.
        if let Some(file) = self.file.take() {
            let _ = file.unlock();
        }
        lock(&HOLDERS).remove(&self.name);
        RELEASED.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take(name: &str) -> Result<ChipLock, DeviceError> {
        ChipLock::take_within(name.into(), Duration::from_millis(20))
    }

    #[test]
    fn another_thread_queues_and_the_holder_is_refused_instead_of_waiting_for_itself() {
        let first = take("chip 0").unwrap();
        let other = thread::spawn(|| take("chip 0").map(drop));
        let error = take("chip 0").unwrap_err();
        assert!(error.to_string().contains("already has a session on chip 0"), "{error}");
        assert!(!other.is_finished());
        drop(first);
        other.join().unwrap().unwrap();
    }

    #[test]
    fn one_thread_can_hold_several_chips() {
        let (first, _second) = (take("chip 1").unwrap(), take("chip 2").unwrap());
        drop(first);
        assert!(take("chip 1").is_ok() && take("chip 2").is_err());
    }
}
