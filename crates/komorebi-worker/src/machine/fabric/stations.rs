//! The parts of the fabric that work side by side: each NoC's links, and each DRAM bank.
//!
//! A station takes its requests in the order (time, core, sequence), so nothing depends on which
//! thread ran which core. It touches only its own state.

use komorebi_faults::Code;

use super::links::{Links, Node, Packets, Queue, bank_node, core_node};
use crate::{
    machine::{
        checks::{Commands, Shadows},
        state::{Data, Rectangle, Transfer, TransferKind, World},
    },
    native::StreamingWriter,
};

/// A shorter write has too few whole lines to gain from streaming stores.
const MIN_STREAMING_BYTES: u32 = 256;

/// A transfer's turn at a station.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub time: u64,
    /// Its place among the round's transfers.
    pub index: u32,
    /// The answer: how long after `time` the station is done with it.
    pub cycles: u32,
}

/// What every station may read.
#[derive(Debug, Default)]
pub struct Round {
    /// By core, and then in the order of their issue.
    pub transfers: Vec<Transfer>,
    /// Where each core is.
    pub nodes: Vec<Node>,
    pub commands: Commands,
}

/// The corner of a multicast that its packets reach last.
pub fn far_corner(to: Rectangle, noc: usize, world: &World) -> Node {
    let (x, y) = to.0[1 - noc];
    core_node((x.into(), y.into()), world.settings.columns)
}

/// Aligned so that two threads' stations share no cache line.
#[derive(Debug)]
#[repr(align(128))]
pub struct Noc {
    pub requests: Vec<Request>,
    links: Links,
    /// Scratch: the responses that had to wait, each with its place among the requests and its link.
    waiting: Vec<(usize, u16, Packets)>,
}

impl Noc {
    pub fn new(noc: usize) -> Self {
        Self { requests: Vec::new(), links: Links::new(noc), waiting: Vec::new() }
    }

    pub fn serve(&mut self, round: &Round, world: &World) {
        for (place, Request { time, index, cycles }) in self.requests.iter_mut().enumerate() {
            let &Transfer { ref access, noc, bytes, kind } = &round.transfers[*index as usize];
            let (noc, node) = (usize::from(noc), |core: u32| round.nodes[core as usize]);
            let here = node(access.site.core);
            let route = match kind {
                TransferKind::ReadDram(from) => [bank_node(from.bank, noc), here],
                TransferKind::ReadCore { core, .. } => [node(core), here],
                TransferKind::WriteDram { to, .. } => [here, bank_node(to.bank, noc)],
                TransferKind::ToCore { core, .. } => [here, node(core)],
                TransferKind::Multicast { to, .. } => [here, far_corner(to, noc, world)],
            };
            let packets = Packets::of(kind, bytes);
            let (served, link) = self.links.book(route, *time, packets);
            *cycles = served as u32;
            let is_read = matches!(kind, TransferKind::ReadDram(_) | TransferKind::ReadCore { .. });
            if is_read && served > packets.cycles() {
                self.waiting.push((place, link, packets));
            }
        }
        for (place, link, packets) in self.waiting.drain(..) {
            let Request { time, cycles, .. } = &mut self.requests[place];
            let more = self.links.shared(link, *time, (*cycles).into(), packets);
            *cycles = cycles.saturating_add(more as u32);
        }
    }
}

#[derive(Debug)]
struct Write {
    core: u32,
    from: Data,
    to: u32,
    bytes: u32,
    streaming: bool,
}

#[derive(Debug, Default)]
#[repr(align(128))]
pub struct Bank {
    pub requests: Vec<Request>,
    pub shadows: Shadows,
    queue: Queue,
    /// Those whose bytes have yet to be moved.
    writes: Vec<Write>,
}

impl Bank {
    /// Times its requests, and looks for races among them.
    pub fn serve(&mut self, round: &Round, world: &World) {
        let checks_races = world.settings.allowed & Code::DramRace.bit() == 0;
        for Request { time, index, cycles } in &mut self.requests {
            let &Transfer { access, bytes, kind, .. } = &round.transfers[*index as usize];
            let (place, writes) = kind.in_dram().expect("only these come to a bank");
            if let Some(delay) = kind.delay() {
                *cycles = self.queue.book(*time, delay) as u32;
                continue;
            } else if !world.untimed {
                *cycles = self.queue.book_bank(*time, bytes, writes) as u32;
            }
            if checks_races {
                self.shadows.access(access, (place, bytes, writes), &round.commands, &world.dram);
            }
            if let TransferKind::WriteDram {
                from: from @ (Data::At(_) | Data::Copied(_) | Data::Word(_)),
                ..
            } = kind
            {
                let streaming = bytes >= MIN_STREAMING_BYTES && world.dram.outgrows_caches(place);
                let (core, to) = (access.site.core, place.address);
                self.writes.push(Write { core, from, to, bytes, streaming });
            }
        }
    }

    pub fn has_writes(&self) -> bool {
        !self.writes.is_empty()
    }

    /// Moves the bytes of the round's writes, from the L1 of each core or from its copies.
    pub fn write(&mut self, memory: &mut [u8], senders: &[[&[u8]; 2]]) {
        let mut writer = StreamingWriter::new(memory);
        for Write { core, from, to, bytes, streaming } in self.writes.drain(..) {
            let [l1, copies] = senders[core as usize];
            let source = match &from {
                Data::At(address) => &l1[*address as usize..][..bytes as usize],
                Data::Copied(offset) => &copies[*offset as usize..][..bytes as usize],
                Data::Word(word) => word,
                Data::There | Data::Delay(_) => continue,
            };
            writer.write(to as usize, source, streaming);
        }
    }
}
