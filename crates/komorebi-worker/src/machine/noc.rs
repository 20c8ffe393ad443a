//! A mover's NoC calls.
//!
//! A call checks its transfer and leaves it in the core's outbox. A barrier pauses until the round
//! ends and the fabric has said when the transfers complete. A read's bytes land at its barrier.

use std::{
    mem,
    ops::{Range, RangeInclusive},
    sync::Arc,
};

use super::{
    Call, Pause, Step,
    checks::{Access, Breach, Route},
    count,
    dram::Place,
    processor::Status,
    timing,
};
use crate::protocol::{
    Code, Settings,
    layout::{self, BANKS, L1_BYTES},
};

/// What a barrier waits for, as in `komorebi/primitives/noc.h`.
pub const READS: usize = 0;
pub const WRITES_SENT: usize = 1;
pub const WRITES: usize = 2;
pub const ATOMICS: usize = 3;

/// The source of a word that the call itself gives.
const NOWHERE: Range<u32> = u32::MAX..u32::MAX;

/// Bytes on their way to L1, taken when they were sent.
#[derive(Clone, Debug)]
pub enum Payload {
    Short([u8; 64], u8),
    Long(Arc<[u8]>),
    Increment(u32),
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

    /// An increment has none.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Short(bytes, length) => &bytes[..usize::from(*length)],
            Self::Long(bytes) => bytes,
            Self::Increment(_) => &[],
        }
    }
}

/// NoC coordinates of some cores.
#[derive(Clone, Debug)]
pub struct Rectangle {
    pub x: RangeInclusive<u32>,
    pub y: RangeInclusive<u32>,
}

impl Rectangle {
    pub fn cores(&self, settings: &Settings) -> impl Iterator<Item = u32> {
        self.y.clone().flat_map(move |y| self.x.clone().filter_map(move |x| settings.core_at(x, y)))
    }
}

/// What a write to DRAM carries.
#[derive(Debug)]
pub enum Data {
    /// Bytes of the sender's L1, which are read when the round ends.
    At(u32),
    Word([u8; 4]),
    /// Nothing: the page stands for its destination.
    There,
}

#[derive(Debug)]
pub enum Kind {
    ReadDram(Place),
    /// `read` is the index in the processor's reads.
    ReadCore {
        core: u32,
        address: u32,
        read: usize,
    },
    WriteDram {
        from: Data,
        to: Place,
    },
    ToCore {
        core: u32,
        address: u32,
        payload: Payload,
    },
    Multicast {
        to: Rectangle,
        loopback: bool,
        address: u32,
        payload: Payload,
    },
}

#[derive(Debug)]
pub struct Transfer {
    pub access: Access,
    pub noc: usize,
    pub bytes: u32,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Origin {
    Dram(Place),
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
}

enum Endpoint {
    Dram(Place),
    Core { core: u32, address: u32 },
}

impl Settings {
    /// The core with these NoC coordinates, the dispatcher's included.
    pub(crate) fn core_at(&self, x: u32, y: u32) -> Option<u32> {
        let column = if x < 10 { x.wrapping_sub(1) } else { x - 3 };
        let row = y.wrapping_sub(layout::noc_y(0));
        if column > self.columns || row >= self.rows || layout::noc_x(column) != x {
            return None;
        }
        match column < self.columns {
            true => Some(row * self.columns + column),
            false => (row == 0).then_some(self.columns * self.rows),
        }
    }
}

/// The offset and the x and y of a NoC address, or of a multicast's end.
fn split(address: u64) -> (u64, u32, u32) {
    (address & ((1 << 36) - 1), (address >> 36) as u32 & 63, (address >> 42) as u32 & 63)
}

impl Call<'_, '_> {
    #[cold]
    fn bad_address(&mut self, label: String, help: &str) -> Pause {
        self.fault(Code::NocAddress, "gave the NoC a bad address", label, help)
    }

    fn check_l1(&mut self, address: u64, bytes: u32) -> Step<u32> {
        if bytes == 0 {
            let help =
                "an empty transfer can hang a card; skip the call when there is nothing to move";
            let breach = Breach::new("started an empty transfer", "moves 0 bytes", help);
            self.broke(Code::NocLength, breach)?;
        }
        if address + u64::from(bytes) <= L1_BYTES.into() {
            return Ok(address as u32);
        }
        let label =
            format!("{bytes} bytes at {address:#x} are not in L1, which ends at {L1_BYTES:#x}");
        Err(self.bad_address(
            label,
            "take L1 addresses from get_write_ptr() or get_read_ptr(), and check the length",
        ))
    }

    /// This core's end of a transfer.
    fn check_own(&mut self, address: u32, bytes: u32) -> Step {
        if address >= L1_BYTES && self.caller.owns(address) {
            let label = "this address is that of a local or a global".into();
            let help = "the NoC cannot reach a processor's own RAM, and a card would hang; put the \
                        data in a buffer, or send one word with noc_inline_dw_write()";
            return Err(self.fault(
                Code::NocPrivate,
                "gave the NoC memory outside L1",
                label,
                help,
            ));
        }
        self.check_l1(address.into(), bytes)?;
        self.check_place(self.core.index, address, bytes)
    }

    /// The source of a write.
    fn check_source(&mut self, from: u32, bytes: u32) -> Step {
        if !self.holds_pages(from, bytes, true) {
            self.check_own(from, bytes)?;
            self.check_drain(from, bytes)?;
        }
        self.check_landed(from..from + bytes, || format!("sends {}", count(bytes, "byte")))
    }

    /// Passes on the check of this core's end of a transfer, with a better help if it failed.
    fn explain(&mut self, checked: Step, other: &Endpoint, own: u32, bytes: u32) -> Step {
        if let (Err(_), &Endpoint::Dram(place)) = (&checked, other) {
            self.blame_page_sizes(place, own, bytes);
        }
        checked
    }

    fn endpoint(&mut self, address: u64, bytes: u32) -> Step<Endpoint> {
        let (offset, x, y) = split(address);
        if let Some(core) = self.world.settings.core_at(x, y).or_else(|| self.world.x280_at(x, y)) {
            let address = self.check_l1(offset, bytes)?;
            self.check_place(core, address, bytes)?;
            return Ok(Endpoint::Core { core, address });
        }
        if !(17..=18).contains(&x) || !(12..24).contains(&y) {
            let help = "NoC coordinates are not columns and rows: core 0 is at (1, 2)";
            return Err(self.bad_address(format!("there is no core at NoC ({x}, {y})"), help));
        }
        let bank = (x - 17) * (BANKS / 2) + (y - 12) / 3;
        self.check_accessor(Place { bank, address: offset as u32 }, bytes)?;
        self.world.dram.place(bank, offset, bytes).map(Endpoint::Dram).map_err(|problem| {
            let help = "check the page number, and that the argument is the tensor's address";
            self.bad_address(format!("the transfer {problem}"), help)
        })
    }

    fn check_alignment(&mut self, from: u32, to: u32, modulus: u32) -> Step {
        if from % modulus == to % modulus {
            return Ok(());
        }
        let (from, to) = (from % modulus, to % modulus);
        let label = format!("the source is {from} and the destination {to} modulo {modulus}");
        let help = format!("a card would shift the data; make the two equal modulo {modulus}");
        self.broke(Code::NocAlignment, Breach::new("started a misaligned transfer", label, help))
    }

    /// `own` is what the transfer uses of this core's L1.
    fn send(&mut self, noc: u32, own: Range<u32>, barriers: &[usize], kind: Kind) -> Step {
        let noc = noc as usize & 1;
        let bytes = if own == NOWHERE { 4 } else { own.len() as u32 };
        let stall = self.core.dice.as_mut().map_or(0, |dice| dice.delay() / 8);
        let issue = if barriers[0] == READS { timing::READ_ISSUE } else { timing::WRITE_ISSUE };
        self.spend(issue + stall);
        barriers.iter().for_each(|&barrier| self.me().traffic.untimed[noc][barrier] = true);
        let route = match kind {
            Kind::ReadDram(_) | Kind::WriteDram { .. } => Route::Dram,
            Kind::ReadCore { .. } | Kind::ToCore { .. } => Route::Core,
            Kind::Multicast { .. } => Route::Multicast,
        };
        let access = self.access_now();
        self.started(barriers[0], noc, own, route, &access);
        if route != Route::Dram && barriers[0] != READS {
            self.signal();
        }
        self.core.outbox.push(Transfer { access, noc, bytes, kind });
        // An answer may come from now on, so the core must not run on alone.
        self.core.horizon = self.core.horizon.min(access.time + self.core.window);
        Ok(())
    }

    pub fn noc_read(&mut self, from: u64, to: u32, bytes: u32, noc: u32) -> Step {
        self.in_round()?;
        let endpoint = self.endpoint(from, bytes)?;
        if !self.holds_pages(to, bytes, false) {
            let checked = self.check_own(to, bytes).and_then(|()| self.check_fill(to, bytes));
            self.explain(checked, &endpoint, to, bytes)?;
        }
        self.check_sent(to..to + bytes, || format!("reads into {}", count(bytes, "byte")))?;
        let (kind, origin) = match endpoint {
            Endpoint::Dram(place) => {
                self.check_alignment(place.address, to, 64)?;
                (Kind::ReadDram(place), Origin::Dram(place))
            }
            Endpoint::Core { core, address } => {
                self.check_alignment(address, to, 16)?;
                let read = self.me().traffic.reads[noc as usize & 1].len();
                (Kind::ReadCore { core, address, read }, Origin::Core(None))
            }
        };
        self.me().traffic.reads[noc as usize & 1].push(Read { to, bytes, from: origin });
        self.send(noc, to..to + bytes, &[READS], kind)
    }

    pub fn noc_write(&mut self, from: u32, to: u64, bytes: u32, noc: u32) -> Step {
        self.in_round()?;
        let endpoint = self.endpoint(to, bytes)?;
        let checked = self.check_source(from, bytes);
        self.explain(checked, &endpoint, from, bytes)?;
        self.check_alignment(from, to as u32, 16)?;
        let there = matches!(endpoint, Endpoint::Dram(to) if self.is_there(from, bytes, to));
        let source = if there { &[] } else { self.core.l1.read(from, bytes, &self.world.dram) };
        let kind = match endpoint {
            Endpoint::Dram(to) if there => Kind::WriteDram { from: Data::There, to },
            Endpoint::Dram(to) => Kind::WriteDram { from: Data::At(from), to },
            Endpoint::Core { core, address } => {
                Kind::ToCore { core, address, payload: Payload::of(source) }
            }
        };
        self.send(noc, from..from + bytes, &[WRITES_SENT, WRITES], kind)
    }

    pub fn noc_write_word(&mut self, to: u64, value: u32, noc: u32) -> Step {
        self.in_round()?;
        self.check_alignment(0, to as u32, 4)?;
        let kind = match self.endpoint(to, 4)? {
            Endpoint::Dram(to) => Kind::WriteDram { from: Data::Word(value.to_le_bytes()), to },
            Endpoint::Core { core, address } => {
                Kind::ToCore { core, address, payload: Payload::of(&value.to_le_bytes()) }
            }
        };
        self.send(noc, NOWHERE, &[WRITES_SENT, WRITES], kind)
    }

    pub fn noc_increment(&mut self, to: u64, amount: u32, noc: u32) -> Step {
        self.in_round()?;
        self.check_alignment(0, to as u32, 4)?;
        let Endpoint::Core { core, address } = self.endpoint(to, 4)? else {
            let help = "only a word of L1 can be incremented";
            return Err(self.bad_address("this increments a word of DRAM".into(), help));
        };
        self.send(
            noc,
            NOWHERE,
            &[ATOMICS],
            Kind::ToCore { core, address, payload: Payload::Increment(amount) },
        )
    }

    /// `how` is the NoC, plus 2 if the sender receives too.
    pub fn noc_multicast(
        &mut self,
        from: u32,
        to: u64,
        bytes: u32,
        receivers: u32,
        how: u32,
    ) -> Step {
        self.in_round()?;
        let (noc, loopback) = (how & 1, how & 2 != 0);
        let (offset, end_x, end_y) = split(to);
        let (start_x, start_y) = ((to >> 48) as u32 & 63, (to >> 54) as u32 & 63);
        self.check_source(from, bytes)?;
        let address = self.check_l1(offset, bytes)?;
        self.check_alignment(from, address, 16)?;

        let to = match noc {
            0 => Rectangle { x: start_x..=end_x, y: start_y..=end_y },
            _ => Rectangle { x: end_x..=start_x, y: end_y..=start_y },
        };
        let me = self.core.index;
        let reached = to.cores(&self.world.settings).filter(|&core| loopback || core != me).count();
        if reached == 0 || reached != receivers as usize {
            let corners = format!("({start_x}, {start_y}) to ({end_x}, {end_y}) on NoC {noc}");
            let reached = count(reached as u64, "receiver");
            let label = format!("this counts {receivers}, but {corners} has {reached}");
            let help = match to.x.is_empty() || to.y.is_empty() {
                true => "on NoC 0 the start is the top left corner, and on NoC 1 the bottom right",
                false => {
                    "count each core in the rectangle, and the sender only with `_loopback_src`"
                }
            };
            self.broke(Code::NocMulticast, Breach::new("miscounted a multicast", label, help))?;
        }
        self.check_receivers(to.cores(&self.world.settings), address, bytes)?;
        let payload = Payload::of(self.core.l1.read(from, bytes, &self.world.dram));
        self.send(
            noc,
            from..from + bytes,
            &[WRITES_SENT, WRITES],
            Kind::Multicast { to, loopback, address, payload },
        )
    }

    pub fn noc_barrier(&mut self, kind: u32, noc: u32) -> Step {
        let (kind, noc) = (kind as usize & 3, noc as usize & 1);
        let me = self.me();
        if me.traffic.untimed[noc][kind] {
            return self.pause(Status::Barrier { kind, noc });
        }
        me.clock = me.clock.max(me.traffic.done[noc][kind]) + timing::BARRIER;
        self.passed(kind, noc);
        if kind == READS {
            self.land_reads(noc);
        }
        Ok(())
    }

    fn land_reads(&mut self, noc: usize) {
        let mut reads = mem::take(&mut self.me().traffic.reads[noc]);
        let (l1, dram) = (&mut self.core.l1, &self.world.dram);
        for Read { to, bytes, from } in reads.drain(..) {
            match from {
                Origin::Dram(place) => l1.land(to, bytes, place, dram),
                Origin::Core(payload) => {
                    let payload = payload.expect("the fabric has timed the read");
                    l1.overwrite(to, bytes, dram).copy_from_slice(payload.bytes());
                }
            }
        }
        self.me().traffic.reads[noc] = reads;
    }
}
