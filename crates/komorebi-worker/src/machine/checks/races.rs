//! Races on DRAM: a write and a read of the same bytes that nothing orders.
//!
//! Each page remembers its last write and its last read. Two accesses count as ordered if one's
//! command had ended before the other's began. They also do if the first core has since given any
//! signal and the second has received any, since that *may* have ordered them. So every report is a
//! race, and some races have none.

use std::{collections::VecDeque, ops::Range, sync::Mutex};

use komorebi_faults::NocFault;

use crate::{
    machine::{
        call::Call,
        state::{Access, BankAddress, CallSite, Core, Dram},
        timing::NEVER,
    },
    native::CommandState,
    protocol::{Finding, Tensor, layout::BANKS},
};

const WRITER: usize = 2;
/// Pages whose records are allocated together.
const CHUNK: usize = 256;
/// Commands that have ended beside one that has not are forgotten beyond this many.
const MAX_COMMANDS: usize = 256;

/// An access, and the bytes of a page that it used.
#[derive(Clone, Copy, Debug, Default)]
struct Record {
    access: Access,
    start: u32,
    end: u32,
}

#[derive(Debug)]
struct Shadow {
    tensor: Tensor,
    /// The addresses of its pages in a bank.
    addresses: Range<u32>,
    /// Of reads, and of writes; empty until there is one.
    records: [Vec<Option<Box<[Record; CHUNK]>>>; 2],
}

/// A command, and how many had been issued when it ended.
#[derive(Clone, Copy, Debug)]
struct Span {
    sequence: u32,
    issued: u64,
    ended: u64,
}

#[derive(Debug, Default)]
pub struct Races {
    /// By address.
    shadows: VecDeque<Shadow>,
    /// The commands in flight, and those that have overlapped them, oldest first.
    spans: VecDeque<Span>,
    issued: u64,
    pub fault: Option<Finding>,
}

impl Call<'_, '_> {
    /// This call, if it starts a transfer now.
    #[inline]
    pub fn access_now(&mut self) -> Access {
        let command = if let CommandState::InCommand(sequence) = self.caller.command_state() {
            sequence
        } else {
            0
        };
        if self.kernel == WRITER && command != 0 {
            self.core.signals.writer = command;
        }
        Access { site: self.site(), command, time: self.clock() }
    }

    /// The kernel does something that another may be waiting for. The runtime's own signals, between
    /// commands, do not count.
    #[inline]
    pub fn signal(&mut self) {
        if self.caller.command_state() != CommandState::BetweenCommands {
            let (now, core) = (self.clock(), &mut *self.core);
            core.signals.last = core.signals.last.max(now);
            core.signals.written = core.processors.each_ref().map(|it| it.pending.written);
        }
    }
}

impl Races {
    pub fn command(&mut self, sequence: u32, issued: bool) {
        if issued {
            self.issued += 1;
            return self.spans.push_back(Span { sequence, issued: self.issued, ended: NEVER });
        }
        if let Some(span) = self.spans.iter_mut().rfind(|span| span.sequence == sequence) {
            span.ended = self.issued;
        }
        let oldest = self.spans.iter().find(|span| span.ended == NEVER).map_or(NEVER, |s| s.issued);
        let mut extra = self.spans.len().saturating_sub(MAX_COMMANDS);
        self.spans.retain(|span| {
            let spare = span.ended != NEVER && extra > 0;
            extra -= usize::from(spare);
            span.ended >= oldest && !spare
        });
    }

    /// The tensor at an address is gone.
    pub fn forget(&mut self, address: u32) {
        if let Ok(place) = self.shadows.binary_search_by_key(&address, |it| it.tensor.address) {
            self.shadows.remove(place);
        }
    }

    /// The place among the shadows of the tensor that holds an address.
    #[inline]
    fn shadow(&mut self, address: u32, dram: &Dram) -> Option<usize> {
        let place = self.shadows.partition_point(|shadow| shadow.addresses.end <= address);
        if self.shadows.get(place).is_none_or(|shadow| address < shadow.addresses.start) {
            let tensor = dram.tensor(address)?;
            let bytes = u64::from(tensor.pages.div_ceil(BANKS)) * tensor.stride;
            let addresses = tensor.address..tensor.address + bytes as u32;
            self.shadows.insert(place, Shadow { tensor, addresses, records: Default::default() });
        }
        Some(place)
    }

    /// Notes a transfer, which lies inside one tensor.
    #[inline]
    pub fn access(
        &mut self,
        access: Access,
        (place, bytes, writes): (BankAddress, u32, bool),
        cores: &mut [Mutex<Core>],
        dram: &Dram,
    ) {
        let Some(shadow) = self.shadow(place.address, dram) else { return };
        let Tensor { address, stride, pages, .. } = self.shadows[shadow].tensor;
        let (offset, stride) = (place.address - address, u32::try_from(stride).unwrap_or(u32::MAX));
        let (mut row, mut start, mut left) = (offset / stride, offset % stride, bytes);
        while left > 0 {
            let page = (row * BANKS + place.bank) as usize;
            let record = Record { access, start, end: stride.min(start + left) };
            let records = &mut self.shadows[shadow].records;
            let own = &mut records[usize::from(writes)];
            if own.is_empty() {
                own.resize((pages as usize).div_ceil(CHUNK), None);
            }
            let own = &mut own[page / CHUNK];
            own.get_or_insert_with(|| Box::new([Record::default(); CHUNK]))[page % CHUNK] = record;
            let other = records[usize::from(!writes)].get(page / CHUNK).and_then(Option::as_ref);
            if let Some(other) = other.map(|chunk| chunk[page % CHUNK])
                && other.start.max(start) < other.end.min(record.end)
                && self.fault.is_none()
                && !self.ordered(other.access, !writes, access, cores)
            {
                self.fault = Some(race(other.access, access, writes, (address, page), cores));
            }
            (row, start, left) = (row + 1, 0, left - (record.end - start));
        }
    }

    #[inline(never)]
    fn ordered(&self, first: Access, wrote: bool, then: Access, cores: &mut [Mutex<Core>]) -> bool {
        let span = |access: Access| self.spans.iter().find(|span| span.sequence == access.command);
        let mut overtook = false;
        if first.command != then.command {
            match (span(first), span(then)) {
                (Some(a), Some(b)) if a.ended >= b.issued => overtook = a.issued > b.issued,
                _ => return true,
            }
        }
        let (kernel, signals) =
            (usize::from(first.site.kernel), &Core::at(cores, first.site.core).signals);
        let told = first.time < if wrote { signals.written[kernel] } else { signals.last };
        if first.site.core != then.site.core {
            return told && Core::at(cores, then.site.core).last_received > first.time;
        }
        // Within a core, buffers order one command's work. But the reader starts on the next
        // command while the writer is still busy with this one.
        let ahead = kernel == WRITER && wrote && !told && signals.writer == first.command;
        first.command == then.command
            || first.site.kernel == then.site.kernel
            || !(overtook || ahead)
    }
}

#[cold]
fn race(
    first: Access,
    then: Access,
    writes: bool,
    (tensor, page): (u32, usize),
    cores: &mut [Mutex<Core>],
) -> Finding {
    let other = Core::at(cores, first.site.core).actor(first.site.kernel.into());
    let same_command = first.command == then.command;
    let fault = NocFault::DramRace { writes, page, tensor, other, same_command };
    let CallSite { core, kernel, frames } = then.site;
    Core::at(cores, core).finding(kernel.into(), &frames, fault.into(), Some(first.site))
}
