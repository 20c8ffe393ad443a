//! Races on DRAM: a write and a read of the same bytes that nothing orders.
//!
//! Each page remembers its last write and its last read. Two accesses count as ordered if one's
//! command had ended before the other's began. They also do if the first core has since given any
//! signal and the second has received any, since that *may* have ordered them. So every report is a
//! race, and some races have none.
//!
//! Each bank has [`Shadows`] of its own, so banks are checked side by side. They see no core's state,
//! so a pair that only a signal could have ordered is a [`Suspect`], which is judged after the round.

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
const CHUNK: usize = 64;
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

/// The commands in flight, and those that have overlapped them, oldest first.
#[derive(Debug, Default)]
pub struct Commands {
    spans: VecDeque<Span>,
    issued: u64,
}

/// The records of one bank.
#[derive(Debug, Default)]
pub struct Shadows {
    /// By address.
    tensors: VecDeque<Shadow>,
    /// For each of the DRAM's entries, where its shadow was last found.
    hints: Vec<u32>,
    pub suspects: Vec<Suspect>,
}

/// A read and a write of the same bytes, which their commands do not order.
#[derive(Clone, Copy, Debug)]
pub struct Suspect {
    first: Access,
    pub then: Access,
    /// `then` is the write.
    writes: bool,
    /// The command of `first` was issued after that of `then`.
    overtook: bool,
    tensor: u32,
    page: usize,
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

impl Commands {
    pub fn note(&mut self, sequence: u32, issued: bool) {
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

    /// `None` if one access's command had ended before the other's began. Otherwise whether that of
    /// `first` was issued later.
    fn overlap(&self, first: Access, then: Access) -> Option<bool> {
        if first.command == then.command {
            return Some(false);
        }
        let span = |access: Access| self.spans.iter().find(|span| span.sequence == access.command);
        let (a, b) = (span(first)?, span(then)?);
        (a.ended >= b.issued).then_some(a.issued > b.issued)
    }
}

impl Shadows {
    /// The tensor at an address is gone.
    pub fn forget(&mut self, address: u32) {
        if let Ok(place) = self.tensors.binary_search_by_key(&address, |it| it.tensor.address) {
            self.tensors.remove(place);
        }
    }

    /// The place among the shadows of the tensor that holds an address.
    #[inline]
    fn shadow(&mut self, at: BankAddress, dram: &Dram) -> Option<usize> {
        let (address, entry) = (at.address, at.entry as usize);
        if self.hints.len() <= entry {
            self.hints.resize(entry + 1, 0);
        }
        let hint = self.hints[entry] as usize;
        if self.tensors.get(hint).is_some_and(|shadow| shadow.addresses.contains(&address)) {
            return Some(hint);
        }
        let place = self.tensors.partition_point(|shadow| shadow.addresses.end <= address);
        if self.tensors.get(place).is_none_or(|shadow| address < shadow.addresses.start) {
            let tensor = dram.tensor(address)?;
            let bytes = u64::from(tensor.pages.div_ceil(BANKS)) * tensor.stride;
            let addresses = tensor.address..tensor.address + bytes as u32;
            self.tensors.insert(place, Shadow { tensor, addresses, records: Default::default() });
        }
        self.hints[entry] = place as u32;
        Some(place)
    }

    /// Notes a transfer, which lies inside one tensor.
    #[inline]
    pub fn access(
        &mut self,
        access: Access,
        (place, bytes, writes): (BankAddress, u32, bool),
        commands: &Commands,
        dram: &Dram,
    ) {
        let Some(shadow) = self.shadow(place, dram) else { return };
        let Tensor { address, stride, pages, .. } = self.tensors[shadow].tensor;
        let (offset, stride) = (place.address - address, u32::try_from(stride).unwrap_or(u32::MAX));
        let (mut row, mut start, mut left) = (offset / stride, offset % stride, bytes);
        while left > 0 {
            let (chunk, within) = (row as usize / CHUNK, row as usize % CHUNK);
            let record = Record { access, start, end: stride.min(start + left) };
            let records = &mut self.tensors[shadow].records;
            let own = &mut records[usize::from(writes)];
            if own.is_empty() {
                own.resize((pages.div_ceil(BANKS) as usize).div_ceil(CHUNK), None);
            }
            own[chunk].get_or_insert_with(|| Box::new([Record::default(); CHUNK]))[within] = record;
            let other = records[usize::from(!writes)].get(chunk).and_then(Option::as_ref);
            if let Some(Record { access: first, start: from, end }) = other.map(|it| it[within])
                && from.max(start) < end.min(record.end)
                && !in_one_cores_order(first, access)
                && let Some(overtook) = commands.overlap(first, access)
            {
                let (then, page) = (access, (row * BANKS + place.bank) as usize);
                self.suspects.push(Suspect {
                    first,
                    then,
                    writes,
                    overtook,
                    tensor: address,
                    page,
                });
            }
            (row, start, left) = (row + 1, 0, left - (record.end - start));
        }
    }
}

/// Within a core, buffers order one command's work, and a kernel's own accesses follow each other.
fn in_one_cores_order(first: Access, then: Access) -> bool {
    first.site.core == then.site.core
        && (first.command == then.command || first.site.kernel == then.site.kernel)
}

impl Suspect {
    /// Whether no signal can have ordered the two.
    pub fn is_race(&self, cores: &mut [Mutex<Core>]) -> bool {
        let (Self { first, then, overtook, .. }, wrote) = (*self, !self.writes);
        let (kernel, signals) =
            (usize::from(first.site.kernel), &Core::at(cores, first.site.core).signals);
        let told = first.time < if wrote { signals.written[kernel] } else { signals.last };
        if first.site.core != then.site.core {
            return !told || Core::at(cores, then.site.core).last_received <= first.time;
        }
        // The reader starts on the next command while the writer is still busy with this one.
        overtook || (kernel == WRITER && wrote && !told && signals.writer == first.command)
    }

    #[cold]
    pub fn finding(self, cores: &mut [Mutex<Core>]) -> Finding {
        let Self { first, then, writes, tensor, page, .. } = self;
        let other = Core::at(cores, first.site.core).actor(first.site.kernel.into());
        let same_command = first.command == then.command;
        let fault = NocFault::DramRace { writes, page, tensor, other, same_command };
        let CallSite { core, kernel, frames } = then.site;
        Core::at(cores, core).finding(kernel.into(), &frames, fault.into(), Some(first.site))
    }
}
