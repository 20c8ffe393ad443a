//! What lies where in L1.

use std::{collections::BTreeMap, ops::Range};

use komorebi_faults::L1Owner;

use crate::protocol::{self, Launch, layout::L1_FREE};

/// What the firmware gives kernels: its zeros, and the arguments and semaphores.
const FIRMWARE: [Range<u32>; 2] = [0x34E0..0x36E0, 0x10000..L1_FREE];

/// A core, and the program of the kernel that addresses it.
type Seen = (u32, usize);

/// The map of every core's L1.
#[derive(Debug, Default)]
pub struct L1Map {
    /// The cores of each program, and their buffers.
    programs: Vec<(Range<u32>, Vec<protocol::Buffer>)>,
    /// What the host has taken on every core: sharded tensors, and the runtime's memory. Each
    /// block's end, by its start.
    pub blocks: BTreeMap<u32, u32>,
}

impl protocol::Buffer {
    /// With the padding that aligns the next one.
    pub(crate) fn addresses(&self) -> Range<u32> {
        self.address..self.address + (self.pages * self.page_bytes).next_multiple_of(64)
    }
}

impl L1Map {
    pub fn new(launch: &Launch) -> Self {
        let groups = launch.groups.iter();
        let programs = groups.map(|it| (it.cores(), it.buffers.clone()));
        let blocks = launch.blocks.iter().map(|block| (block.start, block.end));
        Self { programs: programs.collect(), blocks: blocks.collect() }
    }

    /// The buffers of a core, as a kernel of `program` may count on them: that program's own, if
    /// the core has it.
    pub fn buffers(&self, (core, program): Seen) -> Option<&[protocol::Buffer]> {
        self.programs
            .get(program)
            .into_iter()
            .chain(&self.programs)
            .find(|(cores, _)| cores.contains(&core))
            .map(|(_, all)| &all[..])
    }

    /// The ranges that every core has and that could hold an address.
    fn shared(&self, address: u32) -> impl Iterator<Item = Range<u32>> {
        let block = self.blocks.range(..=address).next_back();
        block.map(|(&start, &end)| start..end).into_iter().chain(FIRMWARE)
    }

    /// Whether every core has these bytes for the same purpose.
    pub fn on_every_core(&self, address: u32, bytes: u32) -> bool {
        self.shared(address).any(|range| range.start <= address && address + bytes <= range.end)
    }

    pub fn holds(&self, core: Seen, address: u32, bytes: u32) -> bool {
        let mut buffers = self.buffers(core).into_iter().flatten().map(protocol::Buffer::addresses);
        buffers.any(|range| range.start <= address && address + bytes <= range.end)
            || self.on_every_core(address, bytes)
    }

    /// What an address belongs to, and where that ends.
    pub fn owner(&self, core: Seen, address: u32) -> Option<(L1Owner, u32)> {
        let mut buffers = self.buffers(core).into_iter().flatten();
        if let Some(buffer) = buffers.find(|buffer| buffer.addresses().contains(&address)) {
            return Some((L1Owner::Buffer { cb: buffer.index }, buffer.addresses().end));
        }
        let range = self.shared(address).find(|range| range.contains(&address))?;
        let host = L1Owner::Host { address: range.start };
        Some((if FIRMWARE.contains(&range) { L1Owner::Firmware } else { host }, range.end))
    }
}
