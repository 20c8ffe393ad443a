//! The two NoCs and the DRAM banks: between rounds, times each transfer and moves its bytes.
//!
//! Transfers are taken in the order (time, core, sequence), so nothing depends on which thread ran
//! which core. Each link and bank keeps a backlog, and a transfer waits for the longest on its way.

use std::sync::Mutex;

use komorebi_faults::Code;

use super::{
    checks::Races,
    links::{Links, Packets, Queue, bank_node, core_node, latency, round_trip},
    state::{
        ATOMICS, BankAddress, Core, Data, Delays, Dram, Lane, Origin, Payload, READS, Transfer,
        TransferKind, WRITES, WRITES_SENT, World,
    },
    timing,
};
use crate::{
    native::{StreamingWriter, ThreadPool},
    protocol::layout::{BANK_BYTES, BANKS},
};

/// A shorter write has too few whole lines to gain from streaming stores.
const MIN_STREAMING_BYTES: u32 = 256;

#[derive(Debug)]
struct DramWrite {
    core: u32,
    from: Data,
    to: BankAddress,
    bytes: u32,
    streaming: bool,
}

#[derive(Debug, Default)]
pub struct Fabric {
    links: Links,
    banks: [Queue; BANKS as usize],
    /// For each core, its unit for atomics.
    atomics: Vec<Queue>,
    /// For each core and NoC, its multicasts, which go one at a time.
    multicasts: Vec<[Queue; 2]>,
    /// With a schedule seed.
    delays: Option<Delays>,
    pub races: Races,
    /// The bytes of the last round's transfers.
    pub carried: u64,
    transfers: Vec<Option<Transfer>>,
    /// Scratch: the time, sender and place of each.
    order: Vec<(u64, u32, u32)>,
    writes: [Vec<DramWrite>; BANKS as usize],
}

impl Fabric {
    pub fn new(cores: usize, seed: Option<u64>) -> Self {
        Self {
            atomics: vec![Queue::default(); cores],
            multicasts: vec![Default::default(); cores],
            delays: seed.map(Delays::new),
            ..Self::default()
        }
    }

    /// Takes what a core has sent in this round.
    pub fn collect(&mut self, core: &mut Core) {
        self.transfers.extend(core.outbox.drain(..).map(Some));
        for (sequence, issued) in core.signals.commands.drain(..) {
            self.races.command(sequence, issued);
        }
    }

    /// When a packet arrives that could be there at `time`. With no seed, none overtakes the
    /// sender's `last`, whatever its lane.
    fn arrival(&mut self, lane: Lane, time: u64, last: u64) -> u64 {
        self.delays.as_mut().map_or(time.max(last), |delays| delays.arrival(lane, time))
    }

    /// Carries all that was collected, and calls `reached` for each core that receives something.
    pub fn carry(
        &mut self,
        cores: &mut [Mutex<Core>],
        world: &mut World,
        pool: &mut ThreadPool,
        mut reached: impl FnMut(u32),
    ) {
        let mut transfers = std::mem::take(&mut self.transfers);
        // A transfer is large, so only its key is sorted. Each core's come in runs, which `sort` merges.
        let mut order = std::mem::take(&mut self.order);
        let accesses = transfers.iter().flatten().map(|transfer| &transfer.access);
        order.extend(accesses.zip(0..).map(|(it, place)| (it.time, it.site.core, place)));
        order.sort();
        self.carried = 0;
        for transfer in order.drain(..).filter_map(|key| transfers[key.2 as usize].take()) {
            self.carried += u64::from(transfer.bytes);
            if let TransferKind::ReadDram(place) | TransferKind::WriteDram { to: place, .. } =
                transfer.kind
            {
                world.dram.count_use(place, transfer.bytes);
            }
            self.carry_one(transfer, cores, world, &mut reached);
        }
        transfers.clear();
        self.order = order;
        self.transfers = transfers;
        if self.writes.iter().any(|writes| !writes.is_empty()) {
            self.write_dram(cores, &mut world.dram, pool);
        }
    }

    fn carry_one(
        &mut self,
        Transfer { access, noc, bytes, kind }: Transfer,
        cores: &mut [Mutex<Core>],
        world: &World,
        reached: &mut impl FnMut(u32),
    ) {
        let (time, sender, kernel) =
            (access.time, access.site.core, usize::from(access.site.kernel));
        if let TransferKind::ReadDram(place) | TransferKind::WriteDram { to: place, .. } = kind
            && world.settings.allowed & Code::DramRace.bit() == 0
        {
            let writes = matches!(kind, TransferKind::WriteDram { .. });
            self.races.access(access, (place, bytes, writes), cores, &world.dram);
        }
        let node = |coordinates| core_node(coordinates, world.settings.columns);
        let here = node(Core::at(cores, sender).noc);
        let round_trip = |there| round_trip(noc, here, there);
        let mut last_arrival = Core::at(cores, sender).processors[kernel].traffic.last_arrival[noc];
        let mut done = [0; 4];
        let lane = |to, multicast| Lane { from: sender, to, noc, multicast };
        match kind {
            TransferKind::ReadDram(place) => {
                let bank = bank_node(place.bank, noc);
                let sent = self.links.book(noc, [bank, here], time, Packets::response(bytes));
                let served = self.banks[place.bank as usize].book_bank(time, bytes, false);
                done[READS] =
                    time + sent.max(served) + timing::DRAM_READ_LATENCY + round_trip(bank);
            }
            TransferKind::ReadCore { core, address, read } => {
                let source = Core::at(cores, core);
                let payload = Payload::of(source.l1.read(address, bytes, &world.dram));
                let there = node(source.noc);
                let sent = self.links.book(noc, [there, here], time, Packets::response(bytes));
                done[READS] = time + sent + round_trip(there);
                let asker = Core::at(cores, sender);
                asker.last_received = asker.last_received.max(time);
                let reads = &mut asker.processors[kernel].traffic.reads[noc];
                reads[read].from = Origin::Core(Some(payload));
            }
            TransferKind::WriteDram { from, to } => {
                let bank = bank_node(to.bank, noc);
                let sent = self.links.book(noc, [here, bank], time, Packets::write(bytes));
                let served = self.banks[to.bank as usize].book_bank(time, bytes, true);
                done[WRITES_SENT] = time + sent.max(served);
                done[WRITES] = done[WRITES_SENT] + timing::DRAM_WRITE_LATENCY + round_trip(bank);
                let streaming = bytes >= MIN_STREAMING_BYTES && world.dram.outgrows_caches(to);
                let write = DramWrite { core: sender, from, to, bytes, streaming };
                self.writes[to.bank as usize].push(write);
            }
            TransferKind::ToCore { core, address, payload } => {
                let there = node(Core::at(cores, core).noc);
                let sent = time + self.links.book(noc, [here, there], time, Packets::write(bytes));
                let mut arrival = sent + latency(noc, here, there);
                let atomic = matches!(payload, Payload::Increment(_));
                if atomic {
                    let reports = core == world.settings.columns * world.settings.rows;
                    let cycles = if reports { timing::REPORT } else { timing::ATOMIC };
                    arrival += self.atomics[core as usize].book(time, cycles);
                } else {
                    done[WRITES_SENT] = sent;
                }
                last_arrival = self.arrival(lane(core, false), arrival, last_arrival);
                done[if atomic { ATOMICS } else { WRITES }] =
                    last_arrival + latency(noc, there, here);
                Core::at(cores, core).deliver(last_arrival, address, payload);
                reached(core);
            }
            TransferKind::Multicast { to, loopback, address, payload } => {
                let corners = [(*to.x.start(), *to.y.start()), (*to.x.end(), *to.y.end())];
                let (last, packets) = (node(corners[1 - noc]), Packets::multicast(bytes));
                // Before each packet leaves, the farthest router must have answered.
                let reserving = u64::from(bytes).div_ceil(timing::PACKET_BYTES) * round_trip(last);
                let own = &mut self.multicasts[sender as usize][noc];
                let sent = self.links.book(noc, [here, last], time, packets) + reserving;
                done[WRITES_SENT] = time + sent.max(own.book(time, reserving + packets.cycles()));
                let earliest = last_arrival;
                for core in to.cores(&world.settings).filter(|&core| loopback || core != sender) {
                    let receiver = Core::at(cores, core);
                    let there = node(receiver.noc);
                    let arrival = done[WRITES_SENT] + latency(noc, here, there);
                    let arrival = self.arrival(lane(core, true), arrival, earliest);
                    last_arrival = last_arrival.max(arrival);
                    done[WRITES] = done[WRITES].max(arrival + latency(noc, there, here));
                    receiver.deliver(arrival, address, payload.clone());
                    reached(core);
                }
            }
        }
        if let Some(late) = self.delays.as_mut().map(|delays| delays.rng.delay()) {
            done.iter_mut().filter(|time| **time > 0).for_each(|time| *time += late);
        }
        Core::at(cores, sender).record_transfer(kernel, time, &done);
        let traffic = &mut Core::at(cores, sender).processors[kernel].traffic;
        traffic.last_arrival[noc] = last_arrival;
        traffic.done[noc].iter_mut().zip(done).for_each(|(all, one)| *all = one.max(*all));
    }

    /// Makes this round's writes to DRAM, each bank's in order, and the banks side by side.
    fn write_dram(&mut self, cores: &mut [Mutex<Core>], dram: &mut Dram, pool: &mut ThreadPool) {
        for write in self.writes.iter().flatten() {
            if let Some(addresses) = dram.unalias(write.to.address, true) {
                Core::unalias_all(cores, &addresses, dram);
            }
        }
        let sources: Vec<&[u8]> =
            cores.iter_mut().map(|core| Core::of(core).l1.own_bytes()).collect();
        let banks = dram.bytes.chunks_mut(BANK_BYTES as usize).zip(&mut self.writes);
        let banks: Vec<_> =
            banks.filter(|(_, writes)| !writes.is_empty()).map(Mutex::new).collect();
        pool.run(banks.len(), &|index, _| {
            let (bank, writes) = &mut *banks[index].lock().expect("the worker aborts on a panic");
            let mut writer = StreamingWriter::new(bank);
            for DramWrite { core, from, to, bytes, streaming } in writes.drain(..) {
                let source = match &from {
                    Data::At(address) => {
                        &sources[core as usize][*address as usize..][..bytes as usize]
                    }
                    Data::Word(word) => word,
                    Data::There => continue,
                };
                writer.write(to.address as usize, source, streaming);
            }
        });
    }
}
