//! The links and banks for a replay. They are the fabric's own, so contention is modelled alike,
//! but that responses keep strictly to their order.

use crate::{
    machine::{
        fabric::{Links, Node, Packets, Queue, bank_node, core_node, round_trip},
        state::{SentTransfer, TransferKind},
        timing,
    },
    protocol::layout::{self, BANKS},
};

/// The grid of workers.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub columns: u32,
    pub rows: u32,
}

impl Grid {
    pub fn cores(self) -> u32 {
        self.columns * self.rows
    }

    pub fn node(self, core: u32) -> Node {
        core_node(layout::noc(core, self.columns, self.rows), self.columns)
    }

    /// The first and the last node of a transfer's data.
    pub fn route(self, core: u32, transfer: &SentTransfer) -> [Node; 2] {
        let (here, noc) = (self.node(core), usize::from(transfer.noc));
        match transfer.kind {
            TransferKind::ReadDram(from) => [bank_node(from.bank, noc), here],
            TransferKind::WriteDram { to, .. } => [here, bank_node(to.bank, noc)],
            TransferKind::ReadCore { core, .. } => [self.node(core), here],
            TransferKind::ToCore { core, .. } => [here, self.node(core)],
            TransferKind::Multicast { to, .. } => {
                let (x, y) = to.0[1 - noc];
                [here, core_node((x.into(), y.into()), self.columns)]
            }
        }
    }
}

/// What a broadcast adds to reading a block: its multicast, a round trip for that to land, and one
/// for the signal that follows.
pub fn broadcast(bytes: u32) -> u64 {
    let trips = u64::from(bytes).div_ceil(timing::PACKET_BYTES) + 2;
    if bytes == 0 {
        0
    } else {
        Packets::multicast(bytes).cycles() + trips * round_trip([0, 0], [1, 1])
    }
}

/// The cycles that a transfer takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timed {
    /// Until its last flit has left, and from then until it is complete.
    pub sending: u64,
    pub latency: u64,
    /// The part of `sending` by which its links were later than its bank.
    pub queued: u64,
}

#[derive(Debug, Default)]
pub struct Network {
    nocs: [Option<Links>; 2],
    banks: [Queue; BANKS as usize],
}

impl Network {
    /// `multicasts` is the sender's queue of those.
    pub fn book(
        &mut self,
        (route, time): ([Node; 2], u64),
        &SentTransfer { kind, bytes, noc, .. }: &SentTransfer,
        multicasts: &mut Queue,
    ) -> Timed {
        let (packets, trip) = (Packets::of(kind, bytes), round_trip(route[0], route[1]));
        let links = self.nocs[usize::from(noc)].get_or_insert_with(|| Links::new(noc.into()));
        let (on_links, _) = links.book(route, time, packets);
        if let Some((place, writes)) = kind.in_dram() {
            let bank = &mut self.banks[place.bank as usize];
            let in_bank = match kind.delay() {
                Some(cycles) => bank.book(time, cycles),
                None => bank.book_bank(time, bytes, writes),
            };
            let inside =
                if writes { timing::DRAM_WRITE_LATENCY } else { timing::DRAM_READ_LATENCY };
            let queued = on_links.saturating_sub(in_bank);
            return Timed { sending: in_bank + queued, latency: inside + trip, queued };
        }
        let mut sending = on_links;
        if matches!(kind, TransferKind::Multicast { .. }) {
            let reserving = u64::from(bytes).div_ceil(timing::PACKET_BYTES) * trip;
            sending = multicasts.book(time, reserving + packets.cycles()).max(sending + reserving);
        }
        Timed { sending, latency: trip, queued: 0 }
    }
}
