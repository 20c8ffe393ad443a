//! The pack processor's queue.

use std::collections::VecDeque;

use super::{access::CallSite, setup::Packing};
use crate::native::Frames;

#[derive(Clone, Copy, Debug)]
pub enum PackerTask {
    Reserve {
        cb: u32,
        pages: u32,
    },
    Push {
        cb: u32,
        pages: u32,
    },
    /// For math to commit the registers.
    Wait,
    Pack {
        register: u32,
        cb: u32,
        address: u32,
        /// For a tile of a row-major matrix, the bytes from one row to the next.
        stride: Option<u32>,
        packing: Packing,
    },
    Release,
}

#[derive(Debug, Default)]
pub struct Packer {
    pub clock: u64,
    /// What it has not been able to do yet, and where compute asked for it.
    pub queue: VecDeque<(PackerTask, Frames)>,
    /// The half of the registers that it works on.
    pub half: usize,
    /// Compute's calls are between a wait and its release.
    pub waited: bool,
    /// The half that compute's calls have reached, which the queue may not have yet.
    pub turn: usize,
    /// A bit for each register of that half that they have packed, and a pack of an unwritten one.
    pub packed: u32,
    pub blank_pack: Option<(u32, CallSite)>,
}

impl Packer {
    /// Whether a push of this buffer is among what it has not been able to do yet.
    pub fn will_push(&self, buffer: u32) -> bool {
        self.queue
            .iter()
            .any(|(order, _)| matches!(*order, PackerTask::Push { cb, .. } if cb == buffer))
    }
}
