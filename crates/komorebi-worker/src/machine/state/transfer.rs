//! Transfers over the NoC, from a kernel's call until their bytes arrive.

use std::{ops::Range, sync::Arc};

use super::{
    access::{Access, CallSite},
    dram::BankAddress,
    pending::overlap,
    signal::Signal,
};
use crate::protocol::{Settings, layout};

/// Bytes on their way to L1, taken when they were sent.
#[derive(Clone, Debug)]
pub enum Payload {
    Short([u8; 64], u8),
    Long(Arc<[u8]>),
    /// Of a multicast. Its receivers' pages can alias it.
    Shared(Arc<[u8]>),
    Increment(u32),
}

/// What a transfer between cores carries. The host's have no signal.
#[derive(Clone, Debug)]
pub struct Packet {
    pub payload: Payload,
    pub signal: Option<Arc<Signal>>,
}

impl Payload {
    pub fn of(bytes: &[u8]) -> Self {
        let mut short = [0; 64];
        match short.get_mut(..bytes.len()) {
            Some(start) => start.copy_from_slice(bytes),
            None => return Self::Long(bytes.into()),
        }
        Self::Short(short, bytes.len() as u8)
    }

    pub fn shared(bytes: &[u8]) -> Self {
        match Self::of(bytes) {
            Self::Long(bytes) => Self::Shared(bytes),
            short => short,
        }
    }

    /// An increment has none.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Short(bytes, length) => &bytes[..usize::from(*length)],
            Self::Long(bytes) | Self::Shared(bytes) => bytes,
            Self::Increment(_) => &[],
        }
    }
}

/// NoC coordinates of some cores: the lowest x and y, and the highest.
#[derive(Clone, Copy, Debug)]
pub struct Rectangle(pub [(u8, u8); 2]);

impl Rectangle {
    /// Its columns and rows. There are none if the corners are the wrong way round.
    pub fn size(self) -> [u32; 2] {
        let [(left, top), (right, bottom)] = self.0;
        [(left..=right).len() as u32, (top..=bottom).len() as u32]
    }

    pub fn cores(self, settings: &Settings) -> impl Iterator<Item = u32> {
        let [(left, top), (right, bottom)] = self.0;
        let row =
            move |y: u8| (left..=right).filter_map(move |x| settings.core_at(x.into(), y.into()));
        (top..=bottom).flat_map(row)
    }
}

/// What a write to DRAM carries.
#[derive(Clone, Copy, Debug)]
pub enum Data {
    /// Bytes of the sender's L1, which are read when the round ends.
    At(u32),
    /// A copy of them, from this offset in the sender's [`Outbox::copies`].
    Copied(u32),
    Word([u8; 4]),
    /// Nothing: the page aliases its destination.
    There,
    /// Nothing, but the bank is busy for so many cycles more.
    Delay(u32),
}

/// A `payload` is an index into the sender's [`Outbox::payloads`], and `read` into its kernel's reads.
/// A multicast of an increment is a `ToCore` for each receiver.
#[derive(Clone, Copy, Debug)]
pub enum TransferKind {
    ReadDram(BankAddress),
    WriteDram { from: Data, to: BankAddress },
    ReadCore { core: u32, address: u32, read: u32, payload: u32 },
    ToCore { core: u32, address: u32, payload: u32, atomic: bool, multicast: bool },
    Multicast { to: Rectangle, loopback: bool, address: u32, payload: u32 },
}

impl TransferKind {
    /// The cycles for which it keeps a bank busy, if that is all that it does.
    #[inline]
    pub fn delay(self) -> Option<u64> {
        if let Self::WriteDram { from: Data::Delay(cycles), .. } = self {
            Some(cycles.into())
        } else {
            None
        }
    }

    /// Its place in DRAM, and whether it writes there.
    #[inline]
    pub fn in_dram(self) -> Option<(BankAddress, bool)> {
        match self {
            Self::ReadDram(place) => Some((place, false)),
            Self::WriteDram { to, .. } => Some((to, true)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub access: Access,
    pub noc: u8,
    pub bytes: u32,
    pub kind: TransferKind,
}

/// Short writes to DRAM, whose bytes were taken at the call and get there when the round ends.
#[derive(Debug, Default)]
pub struct Copies {
    pub bytes: Vec<u8>,
    /// Where they go: the bank and the addresses of each, and a range that holds all of those.
    places: Vec<(u32, Range<u32>)>,
    hull: Range<u32>,
}

impl Copies {
    const LONGEST: usize = 4 << 10;
    const MOST: usize = 128;

    /// Copies a write if it is short and there is room. Gives the offset of its bytes.
    pub fn add(&mut self, bytes: &[u8], to: BankAddress) -> Option<u32> {
        if bytes.len() > Self::LONGEST || self.places.len() == Self::MOST {
            return None;
        }
        let (start, end) = (to.address, to.address + bytes.len() as u32);
        let lowest = if self.places.is_empty() { start } else { self.hull.start.min(start) };
        self.hull = lowest..self.hull.end.max(end);
        self.places.push((to.bank, start..end));
        self.bytes.extend_from_slice(bytes);
        Some((self.bytes.len() - bytes.len()) as u32)
    }

    /// Whether any is on its way to these bytes.
    #[inline]
    pub fn will_change(&self, place: BankAddress, bytes: u32) -> bool {
        let wanted = place.address..place.address + bytes;
        overlap(&self.hull, &wanted)
            && self.places.iter().any(|(bank, own)| *bank == place.bank && overlap(own, &wanted))
    }

    pub fn clear(&mut self) {
        if !self.places.is_empty() {
            self.bytes.clear();
            self.places.clear();
            self.hull = 0..0;
        }
    }
}

/// What a core leaves for the fabric in a round.
#[derive(Debug, Default)]
pub struct Outbox {
    pub transfers: Vec<Transfer>,
    pub payloads: Vec<Packet>,
    pub copies: Copies,
    /// A tensor that compute waits to store to, once no page of L1 aliases it.
    pub claim: Option<u32>,
    /// On the dispatcher's core: commands that it has issued (true) or ended.
    pub commands: Vec<(u32, bool)>,
}

impl Outbox {
    /// Gives its index.
    pub fn carry(&mut self, payload: Payload) -> u32 {
        self.payloads.push(Packet { payload, signal: None });
        self.payloads.len() as u32 - 1
    }
}

#[derive(Debug)]
pub enum Origin {
    Dram(BankAddress),
    /// Filled in by the fabric.
    Core(Option<Payload>),
}

#[derive(Debug)]
pub struct Read {
    pub to: u32,
    pub bytes: u32,
    pub from: Origin,
}

/// A processor's transfers, for each NoC.
#[derive(Debug, Default)]
pub struct Traffic {
    /// Reads that have not landed.
    pub reads: [Vec<Read>; 2],
    /// For each kind of barrier, whether the fabric has yet to time something.
    pub untimed: [[bool; 4]; 2],
    /// And when all that it has timed completes.
    pub done: [[u64; 4]; 2],
    /// When its last write or atomic reaches an L1. Later ones do not overtake it.
    pub last_arrival: [u64; 2],
    /// What `set_state` calls have left, for reads and then for writes.
    pub kept: [Option<Kept>; 4],
    /// A linked multicast that no other has followed.
    pub linked: [Option<CallSite>; 2],
}

/// The high half of a NoC address, and a length.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub core: u32,
    pub bytes: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Kept {
    pub set: Target,
    /// The last transfer that has used the same registers since.
    pub replaced: Option<(Target, CallSite)>,
}

impl Settings {
    /// The dispatcher's core. Those of threads come after it.
    pub(crate) fn dispatcher(&self) -> u32 {
        self.columns * self.rows
    }

    /// The core with these NoC coordinates, the dispatcher's included.
    pub(crate) fn core_at(&self, x: u32, y: u32) -> Option<u32> {
        let column = if x < 10 { x.wrapping_sub(1) } else { x - 3 };
        let row = y.wrapping_sub(layout::noc_y(0));
        if column > self.columns || row >= self.rows || layout::noc_x(column) != x {
            return None;
        }
        match column < self.columns {
            true => Some(row * self.columns + column),
            false => (row == 0).then_some(self.dispatcher()),
        }
    }
}
