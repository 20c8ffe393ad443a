//! The low addresses at which a kernel finds its own L1 when it casts an address to a pointer.
//!
//! There is one such window in the process. A core takes it at its first such access, and keeps it
//! until its part of the round ends. `km::l1()` needs no window, and so is faster with many cores.

use std::{
    fs::File,
    io,
    sync::atomic::{
        AtomicU32,
        Ordering::{Acquire, Relaxed, Release},
    },
    thread,
};

use super::os::{LOWEST_ADDRESS, Region};
use crate::protocol::layout::{self, L1_BYTES};

const NOBODY: u32 = u32::MAX;

#[derive(Debug)]
pub struct L1Window {
    file: File,
    region: Region,
    holder: AtomicU32,
    /// Whose L1 is mapped. Only the holder touches it.
    shown: AtomicU32,
}

impl L1Window {
    pub const START: u32 = LOWEST_ADDRESS;
    const BYTES: usize = (L1_BYTES - Self::START) as usize;

    pub fn new(file: &File) -> io::Result<Self> {
        let region = Region::shared(file, Self::offset(0), Self::BYTES, Self::START as usize)?;
        Ok(Self { file: file.try_clone()?, region, holder: NOBODY.into(), shown: 0.into() })
    }

    fn offset(core: u32) -> u64 {
        layout::l1(core) + u64::from(Self::START)
    }

    /// Waits for the window, and shows a core's L1 in it.
    pub fn take(&self, core: u32) {
        if self.holder.load(Relaxed) == core {
            return;
        }
        while self.holder.compare_exchange_weak(NOBODY, core, Acquire, Relaxed).is_err() {
            thread::yield_now();
        }
        if self.shown.swap(core, Relaxed) != core {
            self.region.remap(&self.file, Self::offset(core));
        }
    }

    /// Gives the window up, if this core has it.
    pub fn leave(&self, core: u32) {
        if self.holder.load(Relaxed) == core {
            self.holder.store(NOBODY, Release);
        }
    }
}
