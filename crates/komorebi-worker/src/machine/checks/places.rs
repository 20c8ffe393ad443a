//! What lies where, and the rule that a transfer stays inside one buffer or tensor.

use std::{collections::BTreeMap, ops::Range};

use super::Breach;
use crate::{
    machine::{Call, Step, count, dram::Place},
    protocol::{
        Buffer, Code, Launch, Settings,
        layout::{BANKS, L1_FREE},
    },
};

/// What the firmware gives kernels: its zeros, and the arguments and semaphores.
const FIRMWARE: [Range<u32>; 2] = [0x34E0..0x36E0, 0x10000..L1_FREE];

/// The map of every core's L1.
#[derive(Debug, Default)]
pub struct Places {
    /// The cores of each program, and their buffers.
    programs: Vec<(Range<u32>, Vec<Buffer>)>,
    /// What the host has taken on every core: sharded tensors, and the runtime's memory. Each
    /// block's bytes, by its address.
    pub blocks: BTreeMap<u32, u32>,
}

impl Buffer {
    /// With the padding that aligns the next one.
    fn addresses(&self) -> Range<u32> {
        self.address..self.address + (self.pages * self.page_bytes).next_multiple_of(64)
    }
}

impl Places {
    pub fn new(launch: &Launch) -> Self {
        let groups = launch.groups.iter();
        let programs = groups.map(|it| (it.first..it.first + it.count, it.buffers.clone()));
        let blocks = launch.blocks.iter().map(|block| (block.address, block.bytes));
        Self { programs: programs.collect(), blocks: blocks.collect() }
    }

    fn buffers(&self, core: u32) -> Option<&[Buffer]> {
        self.programs.iter().find(|(cores, _)| cores.contains(&core)).map(|(_, all)| &all[..])
    }

    /// The ranges that every core has and that could hold an address.
    fn shared(&self, address: u32) -> impl Iterator<Item = Range<u32>> {
        let block = self.blocks.range(..=address).next_back();
        block.map(|(&start, &bytes)| start..start + bytes).into_iter().chain(FIRMWARE)
    }

    /// Whether every core has these bytes for the same purpose.
    pub fn on_every_core(&self, address: u32, bytes: u32) -> bool {
        self.shared(address).any(|range| range.start <= address && address + bytes <= range.end)
    }

    fn holds(&self, core: u32, address: u32, bytes: u32) -> bool {
        let mut buffers = self.buffers(core).into_iter().flatten().map(Buffer::addresses);
        buffers.any(|range| range.start <= address && address + bytes <= range.end)
            || self.on_every_core(address, bytes)
    }

    /// The name and the end of what holds an address.
    fn name(&self, core: u32, address: u32) -> Option<(String, u32)> {
        let mut buffers = self.buffers(core).into_iter().flatten();
        if let Some(buffer) = buffers.find(|buffer| buffer.addresses().contains(&address)) {
            return Some((format!("buffer {}", buffer.index), buffer.addresses().end));
        }
        let range = self.shared(address).find(|range| range.contains(&address))?;
        let name = match FIRMWARE.contains(&range) {
            true => "the firmware's memory".into(),
            false => format!("the sharded tensor or runtime block at {:#x}", range.start),
        };
        Some((name, range.end))
    }
}

impl Call<'_, '_> {
    /// A transfer uses these bytes of a core's L1.
    #[inline]
    pub(in crate::machine) fn check_place(&mut self, core: u32, address: u32, bytes: u32) -> Step {
        // All the L1 of the dispatcher's core is the runtime's.
        let Settings { columns, rows, .. } = self.world.settings;
        if !self.checks(Code::NocRange)
            || core >= columns * rows
            || self.world.places.holds(core, address, bytes)
        {
            return Ok(());
        }
        self.misplaced(core, address, bytes)
    }

    #[cold]
    fn misplaced(&mut self, core: u32, address: u32, bytes: u32) -> Step {
        let places = &self.world.places;
        let on = if core == self.core.index { String::new() } else { format!(" on core {core}") };
        let breach = match places.name(core, address) {
            Some((name, end)) => {
                let hit = places.name(core, end).map(|(next, _)| format!(", into {next}"));
                let (over, hit) = (address + bytes - end, hit.unwrap_or_default());
                Breach::new(
                    format!("starts a transfer that runs off {name}{on}"),
                    format!("the last {over} of these {bytes} bytes lie past its end{hit}"),
                    "check the length against the size of a page; a page of a tensor is moved \
                     with its padding to 64 bytes",
                )
            }
            None => Breach::new(
                format!("starts a transfer outside every buffer and tensor{on}"),
                match places.buffers(core) {
                    Some(_) => format!("nothing lies at address {address:#x} of L1"),
                    None => format!("core {core} is not in the program, so it has no buffers"),
                },
                "take L1 addresses from get_write_ptr(), get_read_ptr(), get_semaphore() or a \
                 sharded tensor; for scratch, add a buffer",
            ),
        };
        self.broke(Code::NocRange, breach)
    }

    /// A multicast reaches these cores. It may span some that run nothing.
    pub(in crate::machine) fn check_receivers(
        &mut self,
        cores: impl Iterator<Item = u32>,
        address: u32,
        bytes: u32,
    ) -> Step {
        let places = &self.world.places;
        if address >= L1_FREE && places.on_every_core(address, bytes) {
            return Ok(());
        }
        let mut strangers = Vec::new();
        for core in cores {
            match places.buffers(core) {
                Some(_) => self.check_place(core, address, bytes)?,
                None => strangers.push(core),
            }
        }
        if let Some(first) = strangers.first() {
            let cores = count(strangers.len() as u64, "core");
            self.warn(Code::NocBystanders, || {
                Breach::new(
                    "multicasts to cores outside its program",
                    format!("this also writes to the L1 of {cores}, the first being core {first}"),
                    "that does no harm while nothing else runs there; otherwise narrow the rectangle",
                )
            });
        }
        Ok(())
    }

    /// A transfer of `bytes` between L1 and a tensor has broken a rule. If that is because the tensor's
    /// pages are larger than the buffer's, this says so in place of the usual help.
    #[cold]
    pub(in crate::machine) fn blame_page_sizes(&mut self, place: Place, own: u32, bytes: u32) {
        let mut buffers = self.core.buffers.iter().map(|buffer| &buffer.spec);
        let buffer = buffers.find(|buffer| buffer.addresses().contains(&own));
        let (Some(buffer), Some(tensor), Some(fault)) =
            (buffer, self.world.dram.tensor(place.address), &mut self.core.fault)
        else {
            return;
        };
        if u64::from(bytes) != tensor.stride || bytes <= buffer.page_bytes {
            return;
        }
        let Buffer { index, format, page_bytes, .. } = buffer;
        fault.help = match tensor.format.filter(|own| own != format) {
            Some(own) => format!(
                "the tensor is {own}, with pages of {bytes} bytes, and buffer {index} is {format}, with \
                 pages of {page_bytes}; give the two the same format"
            ),
            None => format!(
                "the tensor has pages of {bytes} bytes, and buffer {index} of {page_bytes}; give the \
                 buffer the tensor's page size"
            ),
        };
    }

    /// If an accessor has just given this NoC address in DRAM, holds it to its own tensor.
    #[inline]
    pub(in crate::machine) fn check_accessor(&mut self, place: Place, bytes: u32) -> Step {
        let [base, stride, page] = self.caller.take_accessor_page();
        let start = u64::from(base) + u64::from(page / BANKS) * u64::from(stride);
        let offset = u64::from(place.address).wrapping_sub(start);
        let tensor = self.world.dram.tensor(base).filter(|tensor| tensor.address == base);
        let (Some(tensor), true) = (tensor, page % BANKS == place.bank && offset < stride.into())
        else {
            return Ok(());
        };
        // Part of a page in the first row of the banks is in the right place whatever the stride.
        if u64::from(stride) != tensor.stride
            && (page >= BANKS || bytes.div_ceil(64) == stride / 64)
        {
            let breach = Breach::new(
                "uses an accessor whose page size is not its tensor's",
                format!(
                    "the accessor has pages of {stride} bytes, and the tensor of {}",
                    tensor.stride
                ),
                "an accessor's compile arguments hold a page size; give the kernel one for each \
                 format and layout, and check the N of TensorAccessorArgs<N>",
            );
            self.broke(Code::AccessorPageSize, breach)?;
        }
        if u64::from(stride) == tensor.stride && page >= tensor.pages {
            let label =
                format!("this is page {page} of a tensor that has {}", count(tensor.pages, "page"));
            let help = "pages count from 0; check each core's share, which km::partition() gives";
            return Err(self.fault(
                Code::NocAddress,
                "asks for a page past its tensor's end",
                label,
                help,
            ));
        }
        Ok(())
    }
}
