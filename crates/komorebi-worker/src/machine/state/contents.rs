//! What the checks know of the tiles in a core's buffers.

use std::ops::Range;

use super::{access::CallSite, buffer::INDICES};
use crate::math::ReduceDim;

/// Whether a buffer's pages have unwritten bytes is a matter of its first pushes and uses. So the
/// check looks at only so many of its tiles, and at so many of those element by element.
const TILES_LOOKED_AT: u16 = 512;
const TILES_TAKEN_APART: u8 = 8;

/// A use of a tile that nothing had written.
#[derive(Clone, Copy, Debug)]
pub struct BlankUse {
    pub cb: u32,
    pub site: CallSite,
    pub push: Option<CallSite>,
}

/// Each `u64` has a bit for each buffer.
#[derive(Debug, Default)]
pub struct Contents {
    /// All of its pages have been pushed once.
    pub lapped: u64,
    /// It may hold tiles with unwritten bytes.
    pub holed: u64,
    /// The packer has added to it.
    pub summed: u64,
    /// The last pack to it was of a tile that has fewer rows than its own, and than a face.
    pub stretched: u64,
    /// Compute has pushed or packed a page that holds nothing of use.
    pub has_blank_results: bool,
    /// The bytes of each push that had unwritten ones.
    pub pushes: Vec<(Range<u32>, CallSite)>,
    pub last_blank_use: Option<BlankUse>,
    /// For each kernel: its last load of unwritten bytes, with its time.
    pub blank_loads: [Option<(Range<u32>, u64)>; 3],
    /// For each buffer, the tiles that have been looked at and those taken apart.
    effort: Vec<(u16, u8)>,
    /// The tiles that were packed with a reduction's mask, by their addresses.
    pub edges: Vec<(u32, ReduceDim)>,
}

impl Contents {
    #[inline]
    pub fn is_holed(&self, cb: u32) -> bool {
        self.holed >> (cb % 64) & 1 != 0
    }

    fn effort(&mut self, cb: u32) -> &mut (u16, u8) {
        self.effort.resize(INDICES, (0, 0));
        &mut self.effort[cb as usize]
    }

    /// Counts a look at one of a buffer's tiles.
    pub fn look(&mut self, cb: u32) {
        let (looks, _) = self.effort(cb);
        *looks = looks.saturating_add(1);
        if *looks >= TILES_LOOKED_AT {
            self.holed &= !(1 << cb);
        }
    }

    pub fn may_take_apart(&mut self, cb: u32) -> bool {
        let (_, taken) = self.effort(cb);
        *taken = taken.saturating_add(1);
        *taken <= TILES_TAKEN_APART
    }

    /// The push of the page that holds an address, if it had unwritten bytes.
    pub fn push_of(&self, address: u32) -> Option<CallSite> {
        self.pushes.iter().find(|(bytes, _)| bytes.contains(&address)).map(|&(_, site)| site)
    }

    pub fn edge_at(&self, address: u32) -> Option<ReduceDim> {
        let place = self.edges.binary_search_by_key(&address, |edge| edge.0);
        place.ok().map(|place| self.edges[place].1)
    }

    #[inline]
    pub fn set_edge(&mut self, address: u32, edge: Option<ReduceDim>) {
        match (self.edges.binary_search_by_key(&address, |edge| edge.0), edge) {
            (Ok(place), Some(edge)) => self.edges[place].1 = edge,
            (Ok(place), None) => _ = self.edges.remove(place),
            (Err(place), Some(edge)) => self.edges.insert(place, (address, edge)),
            (Err(_), None) => {}
        }
    }
}
