//! Races on DRAM: a write, and a read or another write of the same bytes, that nothing orders.
//!
//! Each page remembers its last write and its last read. Two accesses are ordered if one's command
//! had ended before the other's began, or if the first's barrier lies behind a signal that the
//! second's core had heard of.
//!
//! Each bank has [`Shadows`] of its own, so banks are checked side by side. They see no core's state,
//! so a pair that only a signal could have ordered is a [`Suspect`], which is judged after the round.

use std::{collections::VecDeque, ops::Range, sync::Mutex};

use komorebi_faults::NocFault;

use crate::{
    machine::{
        call::Call,
        state::{Access, BankAddress, Core, Data, Dram, Transfer, TransferKind},
        timing::NEVER,
    },
    native::CommandState,
    protocol::{Finding, Tensor, layout::BANKS},
};

const WRITER: usize = 2;
/// Pages whose records are allocated together.
const CHUNK: usize = 64;
/// A bank lists at most so many reads.
const MAX_LISTED_READS: usize = 16 << 10;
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
    /// Of reads, and of writes; empty until there is one.
    records: [Vec<Option<Box<[Record; CHUNK]>>>; 2],
}

/// A read of a tensor that has no [`Shadow`].
#[derive(Clone, Copy, Debug)]
struct Listed {
    access: Access,
    address: u32,
    bytes: u32,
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
    /// Both in the order of addresses. A search needs only the first.
    addresses: VecDeque<Range<u32>>,
    tensors: VecDeque<Shadow>,
    /// Most tensors are only read. Until a tensor's first write, its reads are merely listed here.
    reads: Vec<Listed>,
    pub suspects: Vec<Suspect>,
}

/// Two accesses to the same bytes, which their commands do not order.
#[derive(Clone, Copy, Debug)]
pub struct Suspect {
    first: Access,
    pub then: Access,
    /// Whether `first` writes, and whether `then` does.
    writes: [bool; 2],
    /// The bytes that both use.
    place: BankAddress,
    bytes: u32,
    /// The command of `first` was issued after that of `then`.
    overtook: bool,
    tensor: u32,
    page: usize,
}

impl Call<'_, '_> {
    /// This call, if it starts a transfer now.
    #[inline]
    pub fn access_now(&mut self, noc: usize) -> Access {
        let command = if let CommandState::InCommand(sequence) = self.caller.command_state() {
            sequence
        } else {
            0
        };
        if self.kernel == WRITER && command != 0 {
            self.core.handover.command = command;
        }
        Access { site: self.site(), command, noc: noc as u8, time: self.clock() }
    }

    /// The kernel does something that another may be waiting for. The runtime's own signals, between
    /// commands, do not count.
    #[inline]
    pub fn hand_over(&mut self) {
        if self.caller.command_state() != CommandState::BetweenCommands {
            self.core.handover.written = self.core.processors[WRITER].pending.written;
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

    /// Whether a command had ended before any that may still run began.
    fn has_forgotten(&self, sequence: u32) -> bool {
        sequence != 0 && self.spans.iter().all(|span| span.sequence != sequence)
    }

    /// `None` if one access's command had ended before the other's began. Otherwise whether that of
    /// `first` was issued later.
    fn overlap(&self, first: &Access, then: &Access) -> Option<bool> {
        if first.command == then.command {
            return Some(false);
        }
        // Usually the first is long past.
        if self.spans.front()?.sequence.wrapping_sub(first.command).cast_signed() > 0 {
            return None;
        }
        let span = |access: &Access| self.spans.iter().find(|span| span.sequence == access.command);
        let (a, b) = (span(first)?, span(then)?);
        (a.ended >= b.issued).then_some(a.issued > b.issued)
    }
}

/// The addresses of a tensor's pages in a bank.
fn addresses_of(tensor: Tensor) -> Range<u32> {
    tensor.address
        ..tensor.address + (u64::from(tensor.pages.div_ceil(BANKS)) * tensor.stride) as u32
}

impl Shadows {
    /// A tensor is gone.
    pub fn forget(&mut self, tensor: Tensor, commands: &Commands) {
        let gone = addresses_of(tensor);
        self.reads
            .retain(|it| !gone.contains(&it.address) && !commands.has_forgotten(it.access.command));
        if let Ok(place) = self.find(tensor.address) {
            self.addresses.remove(place);
            self.tensors.remove(place);
        }
    }

    /// The place of the shadow that holds an address, or else where that would go.
    #[inline]
    fn find(&self, address: u32) -> Result<usize, usize> {
        let place = self.addresses.partition_point(|it| it.end <= address);
        self.addresses.get(place).filter(|it| it.start <= address).map(|_| place).ok_or(place)
    }

    /// Notes a transfer, which lies inside one tensor.
    #[inline]
    pub fn access(
        &mut self,
        access: Access,
        (at, bytes, writes): (BankAddress, u32, bool),
        commands: &Commands,
        dram: &Dram,
    ) {
        let place = match self.find(at.address) {
            Ok(place) => place,
            Err(place) if writes || !self.list(access, (at, bytes), commands) => {
                let Some(tensor) = dram.tensor(at.address) else { return };
                self.add_shadow((place, tensor), at, commands);
                place
            }
            Err(_) => return,
        };
        self.tensors[place].record(access, (at, bytes, writes), commands, &mut self.suspects);
    }

    /// False if the list has no room for the read.
    #[inline]
    fn list(
        &mut self,
        access: Access,
        (at, bytes): (BankAddress, u32),
        commands: &Commands,
    ) -> bool {
        let is_over = |read: &Listed| commands.has_forgotten(read.access.command);
        if let [Some(first), Some(last)] = [self.reads.first(), self.reads.last()]
            && last.access.command != access.command
            && (is_over(first) || is_over(last))
        {
            self.reads.retain(|read| !is_over(read));
        }
        let has_room = self.reads.len() < MAX_LISTED_READS;
        if has_room {
            self.reads.push(Listed { access, address: at.address, bytes });
        }
        has_room
    }

    /// Gives a tensor its shadow, and moves its reads there from the list.
    #[cold]
    fn add_shadow(
        &mut self,
        (place, tensor): (usize, Tensor),
        at: BankAddress,
        commands: &Commands,
    ) {
        let (own, mut shadow) =
            (addresses_of(tensor), Shadow { tensor, records: Default::default() });
        for Listed { access, address, bytes } in
            self.reads.extract_if(.., |it| own.contains(&it.address))
        {
            let read = (BankAddress { address, ..at }, bytes, false);
            shadow.record(access, read, commands, &mut self.suspects);
        }
        self.addresses.insert(place, own);
        self.tensors.insert(place, shadow);
    }
}

impl Shadow {
    /// Puts a transfer into the record of each of its pages.
    fn record(
        &mut self,
        access: Access,
        (place, bytes, writes): (BankAddress, u32, bool),
        commands: &Commands,
        suspects: &mut Vec<Suspect>,
    ) {
        let Tensor { address, stride, pages, .. } = self.tensor;
        let (offset, stride) = (place.address - address, u32::try_from(stride).unwrap_or(u32::MAX));
        let (mut row, mut start, mut left) = (offset / stride, offset % stride, bytes);
        let [reads, written] = &mut self.records;
        let (own, other) = if writes { (written, reads) } else { (reads, written) };
        if own.is_empty() {
            own.resize((pages.div_ceil(BANKS) as usize).div_ceil(CHUNK), None);
        }
        while left > 0 {
            let (chunk, within, end) =
                (row as usize / CHUNK, row as usize % CHUNK, stride.min(start + left));
            let mut compare = |earlier: &Record, wrote| {
                let (from, to) = (earlier.start.max(start), earlier.end.min(end));
                if from < to
                    && !in_one_cores_order(&earlier.access, &access)
                    && let Some(overtook) = commands.overlap(&earlier.access, &access)
                {
                    suspects.push(Suspect {
                        first: earlier.access,
                        then: access,
                        writes: [wrote, writes],
                        place: BankAddress { address: address + row * stride + from, ..place },
                        bytes: to - from,
                        overtook,
                        tensor: address,
                        page: (row * BANKS + place.bank) as usize,
                    });
                }
            };
            if let Some(Some(records)) = other.get(chunk) {
                compare(&records[within], !writes);
            }
            let last =
                &mut own[chunk].get_or_insert_with(|| Box::new([Record::default(); CHUNK]))[within];
            if writes {
                compare(last, true);
            }
            *last = Record { access, start, end };
            (row, start, left) = (row + 1, 0, left - (end - start));
        }
    }
}

/// Within a core, buffers order one command's work, and a kernel's own accesses follow each other.
fn in_one_cores_order(first: &Access, then: &Access) -> bool {
    first.site.core == then.site.core
        && (first.command == then.command || first.site.kernel == then.site.kernel)
}

impl Suspect {
    /// Whether no signal orders the two, and their order matters. The round's `transfers` have not
    /// yet changed DRAM.
    pub fn is_race(&self, cores: &mut [Mutex<Core>], transfers: &[Transfer], dram: &Dram) -> bool {
        let Self { first, then, overtook, writes: [wrote, writes], .. } = *self;
        let is_unordered = if first.site.core == then.site.core {
            // The reader starts on the next command while the writer is still busy with this one.
            let writer = &Core::at(cores, first.site.core).handover;
            let is_busy = writer.command == first.command && first.time >= writer.written;
            overtook || (usize::from(first.site.kernel) == WRITER && wrote && is_busy)
        } else {
            let known = Core::at(cores, then.site.core).signals.known_at(&then).of(first.site.core);
            let release = Core::at(cores, first.site.core).signals.released(known);
            !release.is_some_and(|release| release.covers(&first, wrote))
        };
        let mut written = |access| self.written(access, cores, transfers, dram);
        is_unordered && !(wrote && writes && written(first) == written(then))
    }

    /// What one of two writes puts in the bytes that they share.
    fn written(
        &self,
        access: Access,
        cores: &mut [Mutex<Core>],
        transfers: &[Transfer],
        dram: &Dram,
    ) -> Vec<u8> {
        let (site, bytes) = (access.site, self.bytes as usize);
        let start = transfers.partition_point(|it| it.access.site.core < site.core);
        let mut own = transfers[start..].iter().take_while(|it| it.access.site.core == site.core);
        let own =
            own.find(|it| (it.access.time, it.access.site.kernel) == (access.time, site.kernel));
        match own.map(|it| it.kind) {
            Some(TransferKind::WriteDram { from: Data::At(from), to }) => {
                let from = (from + self.place.address - to.address) as usize;
                Core::at(cores, site.core).l1.own_bytes()[from..][..bytes].into()
            }
            Some(TransferKind::WriteDram { from: Data::Copied(from), to }) => {
                let from = (from + self.place.address - to.address) as usize;
                Core::at(cores, site.core).outbox.copies.bytes[from..][..bytes].into()
            }
            Some(TransferKind::WriteDram { from: Data::Word(word), to }) => {
                word[(self.place.address - to.address) as usize..][..bytes].into()
            }
            _ => dram.bytes[self.place.offset()..][..bytes].into(),
        }
    }

    #[cold]
    pub fn finding(self, cores: &mut [Mutex<Core>]) -> Finding {
        let Self { first, then, writes: [wrote, writes], tensor, page, .. } = self;
        let other = Core::at(cores, first.site.core).actor(first.site.kernel.into());
        let same_command = first.command == then.command;
        let fault = NocFault::DramRace { writes, wrote, page, tensor, other, same_command };
        let (core, kernel) = (Core::at(cores, then.site.core), then.site.kernel.into());
        core.finding(kernel, &then.site.frames, fault.into(), Some(first.site))
    }
}
