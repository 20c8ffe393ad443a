//! The two NoCs and the DRAM banks: times each transfer of a round, and moves its bytes.
//!
//! Each link and bank keeps a backlog, and a transfer waits for the longest on its way. A round has
//! three steps here. [`Fabric::collect`] hands each transfer to its stations. [`Fabric::serve`] then
//! runs those on any threads, beside compute kernels. [`Fabric::finish`] tells each sender when its
//! transfers are done.

mod delivery;
mod links;
mod order;
mod ring;
mod stations;

use std::sync::{Mutex, MutexGuard};

use delivery::Delivery;
pub use links::{
    LINKS, Links, Node, Packets, Queue, bank_node, core_node, latency, links_of, round_trip,
};
use order::TimeOrder;
use stations::{Bank, Noc, Request, Round};

use super::{
    state::{BankAddress, Core, Dram, READS, Transfer, WRITES, WRITES_SENT, World},
    timing,
};
use crate::{
    native::ThreadPool,
    protocol::{
        Finding, Tensor,
        layout::{BANK_BYTES, BANKS},
    },
};

const NOCS: usize = 2;
/// Fewer are copied sooner than another thread could help.
const MIN_SHARED_BYTES: u64 = 64 << 10;

#[derive(Debug)]
pub struct Fabric {
    round: Round,
    order: TimeOrder,
    nocs: [Mutex<Noc>; NOCS],
    banks: [Mutex<Bank>; BANKS as usize],
    /// A bit for each station that has requests.
    pub busy: u32,
    delivery: Delivery,
    /// The round's transfers between cores.
    between_cores: Vec<Request>,
    /// For each transfer, the cycles until its stations are done with it, and later until it ends.
    waits: Vec<u64>,
    /// The bytes of the last round's transfers.
    pub carried: u64,
}

fn lock<T>(station: &Mutex<T>) -> MutexGuard<'_, T> {
    station.lock().expect("the worker aborts on a panic")
}

/// A station while no thread has it.
fn idle<T>(station: &mut Mutex<T>) -> &mut T {
    station.get_mut().expect("the worker aborts on a panic")
}

impl Fabric {
    /// The first stations are the NoCs, and the others the banks.
    pub const NOCS: usize = NOCS;

    pub fn new(cores: &mut [Mutex<Core>], world: &World) -> Self {
        let nodes =
            cores.iter_mut().map(|core| core_node(Core::of(core).noc, world.settings.columns));
        Self {
            round: Round { nodes: nodes.collect(), ..Round::default() },
            order: TimeOrder::default(),
            nocs: [0, 1].map(|noc| Mutex::new(Noc::new(noc))),
            banks: Default::default(),
            busy: 0,
            delivery: Delivery::new(cores.len(), world.settings.seed),
            between_cores: Vec::new(),
            waits: Vec::new(),
            carried: 0,
        }
    }

    /// A tensor is gone.
    pub fn forget(&mut self, tensor: Tensor) {
        self.banks
            .iter_mut()
            .for_each(|bank| idle(bank).shadows.forget(tensor, &self.round.commands));
    }

    /// The transfers of this round.
    pub fn transfers(&self) -> usize {
        self.round.transfers.len()
    }

    /// Takes what these cores, in rising order, have sent in this round.
    pub fn collect(&mut self, cores: &mut [Mutex<Core>], senders: &[u32], world: &mut World) {
        for &sender in senders {
            let outbox = &mut Core::at(cores, sender).outbox;
            self.round.transfers.append(&mut outbox.transfers);
            for (sequence, issued) in outbox.commands.drain(..) {
                self.round.commands.note(sequence, issued);
                if !issued {
                    world.dram.end_command();
                }
            }
        }
        self.carried = 0;
        let transfers = &self.round.transfers;
        for &(_, index) in self.order.of(transfers.iter().map(|it| it.access.time)) {
            let Transfer { ref access, noc, bytes, kind } = transfers[index as usize];
            let request = Request { time: access.time, index, cycles: 0 };
            self.carried += u64::from(bytes);
            if !world.untimed {
                idle(&mut self.nocs[usize::from(noc)]).requests.push(request);
                self.busy |= 1 << noc;
            }
            let Some((place, writes)) = kind.in_dram() else {
                self.between_cores.push(request);
                continue;
            };
            idle(&mut self.banks[place.bank as usize]).requests.push(request);
            self.busy |= 1 << (NOCS as u32 + place.bank);
            world.dram.count_use(place, bytes);
            if writes {
                Core::unalias_all(cores, place, true, &mut world.dram);
            }
        }
    }

    /// Lets the station with a bit of [`busy`](Self::busy) serve its requests.
    pub fn serve(&self, station: usize, world: &World) {
        match station.checked_sub(NOCS) {
            None => lock(&self.nocs[station]).serve(&self.round, world),
            Some(bank) => lock(&self.banks[bank]).serve(&self.round, world),
        }
    }

    /// Completes the round's transfers, once the stations have served them. Returns the first race.
    pub fn finish(
        &mut self,
        cores: &mut [Mutex<Core>],
        world: &mut World,
        pool: &mut ThreadPool,
    ) -> Option<Finding> {
        if self.round.transfers.is_empty() {
            return None;
        }
        let banks = if self.busy >> NOCS == 0 { &mut [] } else { &mut self.banks[..] };
        let suspects = banks.iter_mut().flat_map(|bank| idle(bank).shadows.suspects.drain(..));
        let races =
            suspects.filter(|suspect| suspect.is_race(cores, &self.round.transfers, &world.dram));
        let race = races.min_by_key(|race| (race.then.time, race.then.site.core));

        self.waits.clear();
        self.waits.resize(self.round.transfers.len(), 0);
        let by_nocs = self.nocs.iter_mut().map(|noc| &mut idle(noc).requests);
        for requests in by_nocs.chain(banks.iter_mut().map(|bank| &mut idle(bank).requests)) {
            for Request { index, cycles, .. } in requests.drain(..) {
                let wait = &mut self.waits[index as usize];
                *wait = u64::from(cycles).max(*wait);
            }
        }
        self.complete(cores, world);
        if self.busy >> NOCS != 0 {
            self.write_dram(cores, &mut world.dram, pool);
        }
        self.round.transfers.clear();
        self.busy = 0;
        race.map(|race| race.finding(cores)).or(self.delivery.race.take())
    }

    /// Takes a core that has been sent something.
    pub fn next_reached(&mut self) -> Option<u32> {
        self.delivery.reached.pop()
    }

    /// Gives each sender the times at which its barriers can pass.
    fn complete(&mut self, cores: &mut [Mutex<Core>], world: &World) {
        let Self { round: Round { transfers, nodes, .. }, delivery, between_cores, waits, .. } =
            self;
        for Request { index, .. } in between_cores.drain(..) {
            let (transfer, wait) = (&transfers[index as usize], &mut waits[index as usize]);
            let done = delivery.carry((transfer, *wait), nodes, cores, world);
            *wait = tell(Core::at(cores, transfer.access.site.core), transfer, done, delivery);
        }
        for (transfer @ &Transfer { access, noc, .. }, &(mut wait)) in transfers.iter().zip(&*waits)
        {
            let sender = Core::at(cores, access.site.core);
            if let Some((BankAddress { bank, .. }, writes)) = transfer.kind.in_dram() {
                let (served, mut done) = (access.time + wait, [0; 4]);
                let trip = round_trip(nodes[sender.index as usize], bank_node(bank, noc.into()));
                if writes {
                    done[WRITES_SENT] = served;
                    done[WRITES] = served + timing::DRAM_WRITE_LATENCY + trip;
                } else {
                    done[READS] = served + timing::DRAM_READ_LATENCY + trip;
                }
                wait = tell(sender, transfer, done, delivery);
            }
            sender.record_transfer(access.site.kernel.into(), access.time, access.time + wait);
        }
    }

    /// Makes this round's writes to DRAM, each bank's in order, and the banks side by side.
    fn write_dram(&mut self, cores: &mut [Mutex<Core>], dram: &mut Dram, pool: &mut ThreadPool) {
        let banks = self.banks.iter_mut().map(idle).zip(dram.bytes.chunks_mut(BANK_BYTES as usize));
        let banks = Vec::from_iter(banks.filter(|(bank, _)| bank.has_writes()).map(Mutex::new));
        if banks.is_empty() {
            return;
        }
        // A look at any other core would be a cache miss.
        let mut has_sent = vec![false; cores.len()];
        self.round.transfers.iter().for_each(|it| has_sent[it.access.site.core as usize] = true);
        let senders = Vec::from_iter(cores.iter_mut().zip(has_sent).map(|(core, has_sent)| {
            let core = has_sent.then(|| &*Core::of(core));
            core.map_or([&[][..]; 2], |core| [core.l1.own_bytes(), &core.outbox.copies.bytes])
        }));
        let write = |index: usize| {
            let (bank, memory) = &mut *lock(&banks[index]);
            bank.write(memory, &senders);
        };
        if self.carried < MIN_SHARED_BYTES {
            return (0..banks.len()).for_each(write);
        }
        pool.run(banks.len(), &|index, _| write(index));
    }
}

/// Tells a sender when a transfer is done for each kind of barrier. Returns the cycles that it took.
#[inline(always)]
fn tell(
    sender: &mut Core,
    transfer: &Transfer,
    mut done: [u64; 4],
    delivery: &mut Delivery,
) -> u64 {
    if let Some(late) = delivery.delays.as_mut().map(|delays| delays.rng.delay()) {
        done.iter_mut().filter(|time| **time > 0).for_each(|time| *time += late);
    }
    let Transfer { access, noc, .. } = transfer;
    let all =
        &mut sender.processors[usize::from(access.site.kernel)].traffic.done[usize::from(*noc)];
    all.iter_mut().zip(done).for_each(|(all, one)| *all = one.max(*all));
    done.into_iter().fold(access.time, u64::max) - access.time
}
