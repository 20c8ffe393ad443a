//! The exclusive right to launch on a chip.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use komorebi_device::lock;

use super::Chip;
use crate::{Error, Result};

/// Owns a launch and the L1 that it uses. Dropping it ends the launch, and frees that memory.
#[derive(Debug)]
pub(crate) struct Claim {
    pub chip: Arc<Chip>,
    l1: Vec<u32>,
}

impl Claim {
    pub fn new(chip: &Arc<Chip>) -> Result<Self> {
        chip.output.refuse_in_callback()?;
        if chip.claimed.swap(true, SeqCst) {
            return Err(Error::Busy);
        }
        Ok(Self { chip: Arc::clone(chip), l1: Vec::new() })
    }

    pub fn allocate_l1(&mut self, bytes: u64, what: &str) -> Result<u32> {
        self.chip.allocate_l1(bytes, what).inspect(|&address| self.l1.push(address))
    }

    /// Reserves the start of L1 for buffers. `needed` gets the free bytes, and returns how many to take.
    pub fn reserve_buffers(&mut self, needed: impl FnOnce(u64) -> Result<u64>) -> Result<()> {
        let mut l1 = lock(&self.chip.l1);
        let bytes = needed(l1.free_at_start())?;
        self.l1.extend((bytes > 0).then(|| l1.take_low(bytes)).flatten().map(|start| start as u32));
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let chip = &self.chip;
        if let Err(error) = chip.device.finish() {
            tracing::warn!(%error, "the launch did not end cleanly");
        }
        chip.tracer.end(chip.inspector());
        lock(&chip.dropped_tensors).drain(..).for_each(|allocation| chip.free(&allocation));
        self.l1.iter().for_each(|&address| chip.free_l1(address));
        *lock(&chip.run) = None;
        chip.claimed.store(false, SeqCst);
    }
}
