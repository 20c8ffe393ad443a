//! A mover's NoC calls.
//!
//! A call checks its transfer and leaves it in the core's outbox. A barrier pauses until the round
//! ends and the fabric has said when the transfers complete. A read's bytes land at its barrier.
//! In a launch with no modelled time, a read from DRAM, or a write of a page that is already there,
//! is timed at once, by its size alone. And a short write is copied at once, so that its flush need not
//! wait for the round to end.

use std::{mem, ops::Range};

use komorebi_faults::{L1Use, NocFault, Verb};

use super::operands::MAX_PREFETCH;
use crate::{
    machine::{
        call::{Call, Step},
        state::{
            ATOMICS, Access, BankAddress, Data, Effect, FLAG_BYTES, Origin, Payload, Peer, READS,
            Read, Rectangle, Status, Transfer, TransferKind, WRITES, WRITES_SENT,
        },
        timing,
    },
    native::arch,
    protocol::layout::BANKS,
};

/// The source of a word that the call itself gives.
const NOWHERE: Range<u32> = u32::MAX..u32::MAX;

/// Compute's work on less would not repay a visit of its own to the core.
const BULK_BYTES: u64 = 32 << 10;
const LONE_READS: usize = 4;

enum Endpoint {
    Dram(BankAddress),
    Core { core: u32, address: u32 },
}

/// The offset and the x and y of a NoC address, or of a multicast's end.
fn split(address: u64) -> (u64, u32, u32) {
    (address & ((1 << 36) - 1), (address >> 36) as u32 & 63, (address >> 42) as u32 & 63)
}

impl Call<'_, '_> {
    /// The source of a write.
    fn check_source(&mut self, from: u32, bytes: u32) -> Step {
        if !self.holds_pages(from, bytes, true) {
            self.check_own(from, bytes)?;
            self.check_drain(from, bytes)?;
        }
        self.check_landed(from..from + bytes, L1Use::Bytes { verb: Verb::Sends, bytes })?;
        self.check_copied(from..from + bytes)
    }

    /// A transfer copies bytes of this core. A flag that it passes on has as good as been read.
    #[inline(always)]
    fn check_copied(&mut self, bytes: Range<u32>) -> Step {
        if bytes.len() <= FLAG_BYTES {
            self.listen(&bytes, Verb::Sends, 0)?;
            return self.check_shared_word(bytes, Verb::Sends, None);
        }
        self.check_shared(bytes, Verb::Sends)
    }

    /// The check of this core's end of a transfer has failed. Gives it a better help, if there is one.
    fn blame_pages(&mut self, other: &Endpoint, own: u32, bytes: u32) {
        if let &Endpoint::Dram(place) = other {
            self.blame_page_sizes(place, own, bytes);
        }
    }

    #[inline(always)]
    fn endpoint(&mut self, address: u64, bytes: u32) -> Step<Endpoint> {
        let (offset, x, y) = split(address);
        if !(17..=18).contains(&x) || !(12..24).contains(&y) {
            return self.core_endpoint((offset, x, y), bytes);
        }
        let (dram, bank) = (&self.world.dram, (x - 17) * (BANKS / 2) + (y - 12) / 3);
        let place = dram.place(bank, offset, bytes);
        self.check_accessor(place.unwrap_or(BankAddress::new(bank, offset as u32)), bytes)?;
        place.map(Endpoint::Dram).ok_or_else(|| self.fail(dram.misplaced(bank, offset)))
    }

    fn core_endpoint(&mut self, (offset, x, y): (u64, u32, u32), bytes: u32) -> Step<Endpoint> {
        if let Some(core) = self.world.settings.core_at(x, y).or_else(|| self.world.x280_at(x, y)) {
            let address = self.check_l1(offset, bytes)?;
            self.check_place(core, address, bytes)?;
            return Ok(Endpoint::Core { core, address });
        }
        Err(self.fail(NocFault::NoCore { x, y }))
    }

    /// `own` is what the transfer uses of this core's L1.
    #[inline(always)]
    fn send(&mut self, noc: u32, own: Range<u32>, barriers: &[usize], kind: TransferKind) -> Step {
        let noc = noc as usize & 1;
        let bytes = if own == NOWHERE { 4 } else { own.len() as u32 };
        let stall = self.core.rng.as_mut().map_or(0, |rng| rng.delay() / 8);
        let issue = if barriers[0] == READS { timing::READ_ISSUE } else { timing::WRITE_ISSUE };
        self.spend(issue + stall);
        let moves_nothing = matches!(
            kind,
            TransferKind::ReadDram(_)
                | TransferKind::WriteDram { from: Data::There | Data::Delay(_), .. }
        );
        let is_copied = matches!(kind, TransferKind::WriteDram { from: Data::Copied(_), .. });
        let (at_once, me) = (moves_nothing && self.world.untimed, self.me());
        for &barrier in barriers {
            if at_once || is_copied && barrier == WRITES_SENT {
                let done = &mut me.traffic.done[noc][barrier];
                *done = me.clock.max(*done) + u64::from(bytes) / timing::BANK_BYTES_PER_CYCLE;
            } else {
                me.traffic.untimed[noc][barrier] = true;
            }
        }
        let peer = match kind {
            TransferKind::ReadDram(_) | TransferKind::WriteDram { .. } => Peer::Dram,
            TransferKind::ReadCore { .. } | TransferKind::ToCore { .. } => Peer::Core,
            TransferKind::Multicast { .. } => Peer::Multicast,
        };
        if peer != Peer::Multicast {
            self.check_unlinked(noc)?;
        }
        let access = self.access_now(noc);
        self.started(barriers[0], noc, own, peer, &access);
        if peer != Peer::Dram {
            self.send_signal(access, kind, bytes);
        }
        self.core.outbox.transfers.push(Transfer { access, noc: noc as u8, bytes, kind });
        // An answer may come from now on, so the core must not run on alone.
        self.core.horizon = self.core.horizon.min(access.time + self.core.window);
        Ok(())
    }

    /// Adds its signal to the packet of a transfer between cores.
    fn send_signal(&mut self, access: Access, kind: TransferKind, bytes: u32) {
        let own = self.core.index;
        let multicast = matches!(
            kind,
            TransferKind::Multicast { .. } | TransferKind::ToCore { multicast: true, .. }
        );
        let (effect, payload, to_itself) = match kind {
            TransferKind::ReadCore { core, payload, .. }
                if core != own && bytes as usize > FLAG_BYTES =>
            {
                (Effect::Read, payload, false)
            }
            TransferKind::ToCore { core, payload, atomic, .. } => {
                (if atomic { Effect::Increment } else { Effect::Write }, payload, core == own)
            }
            TransferKind::Multicast { loopback, payload, .. } => (Effect::Write, payload, loopback),
            _ => return,
        };
        if effect != Effect::Read {
            self.hand_over();
        }
        self.me().sent_to_itself |= to_itself;
        self.core.shadow.exposed |=
            to_itself && bytes as usize > FLAG_BYTES && !self.checks_nothing();
        self.core.outbox.payloads[payload as usize].signal = self.signal(access, effect, multicast);
    }

    fn for_core(&mut self, core: u32, address: u32, payload: Payload) -> TransferKind {
        TransferKind::ToCore {
            core,
            address,
            payload: self.core.outbox.carry(payload),
            atomic: false,
            multicast: false,
        }
    }

    pub fn noc_read(&mut self, from: u64, to: u32, bytes: u32, noc: u32) -> Step {
        self.in_round()?;
        self.check_guards(from, false)?;
        let endpoint = self.endpoint(from, bytes)?;
        if let Endpoint::Dram(place) = endpoint {
            self.await_copies(place, bytes)?;
        }
        if !self.holds_pages(to, bytes, false) {
            let checked = self.check_own(to, bytes).and_then(|()| self.check_fill(to, bytes));
            checked.inspect_err(|_| self.blame_pages(&endpoint, to, bytes))?;
            self.check_format(
                if let Endpoint::Dram(place) = endpoint { Some(place) } else { None },
                to,
                bytes,
            );
        }
        self.check_shared(to..to + bytes, Verb::Reads)?;
        self.replace_state(noc, false, from, bytes);
        self.polls_remotely(from);
        self.check_sent(to..to + bytes, L1Use::Bytes { verb: Verb::Reads, bytes })?;
        let (kind, origin) = match endpoint {
            Endpoint::Dram(place) => {
                self.check_alignment(place.address, to, 64)?;
                self.prefetch_lone_read(place, bytes, noc);
                (TransferKind::ReadDram(place), Origin::Dram(place))
            }
            Endpoint::Core { core, address } => {
                self.check_alignment(address, to, 16)?;
                if core == self.core.index {
                    self.check_copied(address..address + bytes)?;
                }
                let payload = self.core.outbox.carry(Payload::of(&[]));
                let read = self.me().traffic.reads[noc as usize & 1].len() as u32;
                (TransferKind::ReadCore { core, address, read, payload }, Origin::Core(None))
            }
        };
        self.me().traffic.reads[noc as usize & 1].push(Read { to, bytes, from: origin });
        self.send(noc, to..to + bytes, &[READS], kind)
    }

    /// Waits until the core's copied writes to these bytes have been made.
    #[inline]
    pub(super) fn await_copies(&mut self, place: BankAddress, bytes: u32) -> Step {
        if self.core.outbox.copies.will_change(place, bytes) { self.end_round() } else { Ok(()) }
    }

    /// Nothing else prefetches for a kernel that reads only one or two tiles for each barrier.
    #[inline]
    fn prefetch_lone_read(&mut self, place: BankAddress, bytes: u32, noc: u32) {
        let is_lone = self.me().traffic.reads[noc as usize & 1].len() < LONE_READS;
        if is_lone && bytes <= MAX_PREFETCH && !self.core.reads_in_bulk && !self.world.untimed {
            arch::prefetch(&self.world.dram.bytes[place.offset()..][..bytes as usize]);
        }
    }

    pub fn noc_write(&mut self, from: u32, to: u64, bytes: u32, noc: u32) -> Step {
        self.in_round()?;
        self.check_guards(to, true)?;
        let endpoint = self.endpoint(to, bytes)?;
        self.check_source(from, bytes).inspect_err(|_| self.blame_pages(&endpoint, from, bytes))?;
        self.check_alignment(from, to as u32, 16)?;
        self.replace_state(noc, true, to, bytes);
        if let Endpoint::Dram(place) = endpoint {
            self.check_result(from)?;
            self.check_written_rows(from, bytes, place);
        }
        let there = matches!(endpoint, Endpoint::Dram(to) if self.is_there(from, bytes, to));
        let source = if there { &[] } else { self.core.l1.read(from, bytes, &self.world.dram) };
        let copies = &mut self.core.outbox.copies;
        let kind = match endpoint {
            Endpoint::Dram(to) if there => TransferKind::WriteDram { from: Data::There, to },
            Endpoint::Dram(to) => {
                let copy = self.world.untimed.then(|| copies.add(source, to)).flatten();
                TransferKind::WriteDram { from: copy.map_or(Data::At(from), Data::Copied), to }
            }
            Endpoint::Core { core, address } => {
                let payload = Payload::of(source);
                self.for_core(core, address, payload)
            }
        };
        self.send(noc, from..from + bytes, &[WRITES_SENT, WRITES], kind)
    }

    pub fn noc_write_word(&mut self, to: u64, value: u32, noc: u32) -> Step {
        self.in_round()?;
        self.check_alignment(0, to as u32, 4)?;
        self.check_guards(to, true)?;
        let kind = match self.endpoint(to, 4)? {
            Endpoint::Dram(to) => {
                TransferKind::WriteDram { from: Data::Word(value.to_le_bytes()), to }
            }
            Endpoint::Core { core, address } => {
                self.for_core(core, address, Payload::of(&value.to_le_bytes()))
            }
        };
        self.send(noc, NOWHERE, &[WRITES_SENT, WRITES], kind)
    }

    /// A write that changes nothing and keeps a bank busy. It stands for accesses that the original
    /// runtime makes and ours does not.
    pub fn charge_bank(&mut self, bank: u32, cycles: u32, noc: u32) -> Step {
        self.in_round()?;
        let (from, to) = (Data::Delay(cycles), BankAddress::new(bank % BANKS, 0));
        self.send(noc, NOWHERE, &[WRITES_SENT, WRITES], TransferKind::WriteDram { from, to })
    }

    /// `how` is the NoC, plus 2 if it is posted, and 4 if it is a part of a multicast.
    pub fn noc_increment(&mut self, to: u64, amount: u32, how: u32) -> Step {
        self.in_round()?;
        self.check_alignment(0, to as u32, 4)?;
        let Endpoint::Core { core, address } = self.endpoint(to, 4)? else {
            return Err(self.fail(NocFault::IncrementsDram));
        };
        let payload = self.core.outbox.carry(Payload::Increment(amount));
        let kind =
            TransferKind::ToCore { core, address, payload, atomic: true, multicast: how & 4 != 0 };
        let awaited = (how & 2 != 0).then(|| self.me().pending.atomics.clone());
        self.send(how & 1, NOWHERE, &[ATOMICS], kind)?;
        // The kernel owes no barrier for a posted one.
        if let Some(awaited) = awaited {
            self.me().pending.atomics = awaited;
        }
        Ok(())
    }

    /// `how` is the NoC, plus 2 if the sender receives too, and 4 if the next multicast is linked.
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

        self.replace_state(noc, true, to, bytes);

        let corners = [(start_x, start_y), (end_x, end_y)];
        let to = Rectangle(
            [noc, 1 - noc].map(|end| corners[end as usize]).map(|(x, y)| (x as u8, y as u8)),
        );
        let me = self.core.index;
        let reached = to.cores(&self.world.settings).filter(|&core| loopback || core != me).count();
        if reached == 0 || reached != receivers as usize {
            let (given, reached, reversed) = (receivers, reached as u32, to.size().contains(&0));
            self.report(NocFault::Miscount { given, reached, corners, noc, reversed })?;
        }
        if loopback && reached == 1 && to.cores(&self.world.settings).eq([me]) {
            self.report(NocFault::OnlyItself)?;
        }
        self.me().traffic.linked[noc as usize] = (how & 4 != 0).then(|| self.site());
        self.check_receivers(to.cores(&self.world.settings), address, bytes)?;
        let payload = Payload::shared(self.core.l1.read(from, bytes, &self.world.dram));
        let payload = self.core.outbox.carry(payload);
        let kind = TransferKind::Multicast { to, loopback, address, payload };
        self.send(noc, from..from + bytes, &[WRITES_SENT, WRITES], kind)
    }

    pub fn noc_barrier(&mut self, kind: u32, noc: u32) -> Step {
        let (kind, noc) = (kind as usize & 3, noc as usize & 1);
        let me = self.me();
        if me.traffic.untimed[noc][kind] {
            return self.pause(Status::Barrier { kind, noc });
        }
        me.clock = me.clock.max(me.traffic.done[noc][kind]);
        // What it has sent to its own core must have been received.
        if me.sent_to_itself && matches!(kind, WRITES | ATOMICS) && !self.core.inbox.is_empty() {
            self.in_order()?;
        }
        self.me().clock += timing::BARRIER;
        self.passed(kind, noc);
        self.me().spin.polls = self.polls;
        if kind == READS {
            self.land_reads(noc);
        }
        Ok(())
    }

    fn land_reads(&mut self, noc: usize) {
        let mut reads = mem::take(&mut self.me().traffic.reads[noc]);
        if !reads.is_empty() && !self.world.untimed {
            self.core.reads_in_bulk =
                reads.iter().map(|read| u64::from(read.bytes)).sum::<u64>() >= BULK_BYTES;
        }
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
