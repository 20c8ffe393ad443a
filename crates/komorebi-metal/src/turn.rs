//! Finds the card or simulator, and queues those who open it, in this process and in others.

use std::{
    env,
    fs::{self, File, TryLockError},
    path::PathBuf,
    sync::{Condvar, Mutex, PoisonError},
    thread::{self, ThreadId},
    time::Duration,
};

use komorebi_device::DeviceError;

/// How long a thread waits for a session that it opened itself, and may have handed on.
const WAIT_FOR_SELF: Duration = Duration::from_secs(10);

/// The thread that took this process's turn.
static HOLDER: Mutex<Option<ThreadId>> = Mutex::new(None);
static RETURNED: Condvar = Condvar::new();

/// The folder that stands for what tt-metal will open, and words for it. With neither a card nor a
/// simulator, tt-metal would crash.
pub(crate) fn hardware() -> Result<(PathBuf, String), DeviceError> {
    if let Some(folder) = env::var_os("TT_METAL_SIMULATOR").map(PathBuf::from) {
        let shown = folder.display().to_string();
        if !folder.join("run.sh").is_file() {
            let reason = format!(
                "TT_METAL_SIMULATOR names `{shown}`, which holds no run.sh; unset it to use a \
                 card, or let `scripts/with-metal-simulator` set it"
            );
            return Err(DeviceError::Unavailable { reason });
        }
        return Ok((folder, format!("the simulator in {shown}")));
    }
    let cards = PathBuf::from("/dev/tenstorrent");
    if fs::read_dir(&cards).is_ok_and(|mut cards| cards.next().is_some()) {
        return Ok((cards, "the first card".to_owned()));
    }
    Err(DeviceError::Unavailable {
        reason: "there is no Tenstorrent card in /dev/tenstorrent and no simulator; install a \
                 Blackhole card and its driver (tt-kmd), or run under \
                 `scripts/with-metal-simulator`, which installs a simulator"
            .to_owned(),
    })
}

/// Whether cycle counts come from a simulator, and so must not pass for a card's.
pub(crate) fn is_simulated() -> bool {
    env::var_os("TT_METAL_SIMULATOR").is_some()
}

/// The right to have the device open. A process has at most one.
pub(crate) struct Turn {
    among_processes: Option<File>,
}

impl Turn {
    /// Waits until nobody else has the device.
    pub fn take() -> Result<Self, DeviceError> {
        let mut turn = Self::in_process(WAIT_FOR_SELF)?;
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

    fn in_process(patience: Duration) -> Result<Self, DeviceError> {
        let me = Some(thread::current().id());
        let holder = HOLDER.lock().unwrap_or_else(PoisonError::into_inner);
        let (holder, wait) = RETURNED
            .wait_timeout_while(holder, patience, |holder| *holder == me)
            .unwrap_or_else(PoisonError::into_inner);
        if wait.timed_out() {
            let reason = "this thread already has a session on the metal target, which takes one \
                          at a time; drop that session and its tensors first";
            return Err(DeviceError::Unavailable { reason: reason.to_owned() });
        }
        let free = RETURNED.wait_while(holder, |holder| holder.is_some());
        *free.unwrap_or_else(PoisonError::into_inner) = me;
        Ok(Self { among_processes: None })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // A child that is between fork and exec shares the lock, so closing may not release it.
        if let Some(file) = self.among_processes.take() {
            let _ = file.unlock();
        }
        *HOLDER.lock().unwrap_or_else(PoisonError::into_inner) = None;
        RETURNED.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_thread_queues_and_the_holder_is_refused_instead_of_waiting_for_itself() {
        let first = Turn::in_process(Duration::ZERO).unwrap();
        let other = thread::spawn(|| Turn::in_process(Duration::ZERO).map(drop));
        let error = Turn::in_process(Duration::from_millis(20)).map(drop).unwrap_err();
        assert!(error.to_string().contains("already has a session"), "{error}");
        assert!(!other.is_finished());
        drop(first);
        other.join().unwrap().unwrap();
    }
}
