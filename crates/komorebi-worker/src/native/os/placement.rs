//! Keeps the pool's extra threads off the processor of the thread that they help.
//!
//! The host spins while it waits, so Linux may see every processor as busy and wake a helper beside
//! its waker. The two then take turns, for a tenth of a second or more.

use std::{ffi::c_int, os::unix::thread::JoinHandleExt, thread::JoinHandle};

use super::sys::{self, CpuSet};

pub struct Placement {
    allowed: CpuSet,
    avoided: c_int,
}

impl Placement {
    pub fn new() -> Self {
        let mut allowed: CpuSet = [0; _];
        // SAFETY: the set has this size. If the call fails it stays empty, and Linux refuses it later.
        unsafe { sys::sched_getaffinity(0, size_of::<CpuSet>(), &mut allowed) };
        Self { allowed, avoided: -1 }
    }

    /// Lets threads run on any allowed processor but this thread's. With no other, nothing changes.
    #[inline]
    pub fn keep_apart<T>(&mut self, threads: &[JoinHandle<T>]) {
        let own = sys::sched_getcpu();
        if std::mem::replace(&mut self.avoided, own) == own {
            return;
        }
        let mut others = self.allowed;
        others.get_mut(own as usize / 64).into_iter().for_each(|word| *word &= !(1 << (own % 64)));
        for thread in threads {
            // SAFETY: the set has this size, and a handle keeps its thread's identity valid.
            unsafe {
                sys::pthread_setaffinity_np(thread.as_pthread_t(), size_of::<CpuSet>(), &others)
            };
        }
    }
}
