//! What all cores share.

use super::{dram::Dram, l1_map::L1Map};
use crate::{
    native::{L1Window, LinkedImage},
    protocol::{Group, Settings, layout},
};

/// It does not change during a round.
#[derive(Debug)]
pub struct World {
    pub settings: Settings,
    pub dram: Dram,
    pub l1_map: L1Map,
    /// The programs of the launch, and their kernels.
    pub programs: Vec<Group>,
    pub images: Vec<LinkedImage>,
    pub window: L1Window,
    /// The launch has X280 cores.
    pub threads: bool,
    /// Every program with code of its own uses vectors, so nobody will see a time.
    pub untimed: bool,
    /// Every check is switched off.
    pub unchecked: bool,
    /// Grows whenever any memory may have changed, other than by a polling loop's own read.
    pub changes: u64,
}

impl World {
    /// The X280 core with these NoC coordinates, if the launch has them.
    pub fn x280_at(&self, x: u32, y: u32) -> Option<u32> {
        let first = self.settings.dispatcher() + 1;
        (self.threads && x == layout::X280_X && y < layout::X280_CORES).then_some(first + y)
    }
}
