//! A kernel's call or transfer as the checks remember it, and the barriers that end a transfer.

use crate::native::Frames;

/// What a barrier waits for, as in `komorebi/primitives/noc.h`.
pub const READS: usize = 0;
pub const WRITES_SENT: usize = 1;
pub const WRITES: usize = 2;
pub const ATOMICS: usize = 3;

/// A call that some kernel made.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallSite {
    pub core: u32,
    pub kernel: u8,
    pub frames: Frames,
}

/// A read or a write.
#[derive(Clone, Copy, Debug, Default)]
pub struct Access {
    pub site: CallSite,
    /// Its command's sequence number, or 0 outside one.
    pub command: u32,
    pub noc: u8,
    pub time: u64,
}
