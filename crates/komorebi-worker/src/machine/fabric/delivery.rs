//! Transfers between cores, once the links have been booked: when they arrive, and their bytes.

use std::sync::Mutex;

use super::{
    links::{Node, Packets, Queue, latency, round_trip},
    stations::far_corner,
};
use crate::{
    machine::{
        state::{
            ATOMICS, Core, Delays, FLAG_BYTES, Lane, Origin, Payload, READS, Transfer,
            TransferKind, WRITES, WRITES_SENT, World,
        },
        timing,
    },
    protocol::Finding,
};

#[derive(Debug, Default)]
pub struct Delivery {
    /// For each core, its unit for atomics.
    atomics: Vec<Queue>,
    /// For each core and NoC, its multicasts, which go one at a time.
    multicasts: Vec<[Queue; 2]>,
    /// With a schedule seed.
    pub delays: Option<Delays>,
    /// The cores that have been sent something.
    pub reached: Vec<u32>,
    /// The first race of a read from another core.
    pub race: Option<Finding>,
}

impl Delivery {
    pub fn new(cores: usize, seed: Option<u64>) -> Self {
        Self {
            atomics: vec![Queue::default(); cores],
            multicasts: vec![Default::default(); cores],
            delays: seed.map(Delays::new),
            reached: Vec::new(),
            race: None,
        }
    }

    /// When a packet arrives that could be there at `time`. With no seed, none overtakes the
    /// sender's `last`, whatever its lane.
    fn arrival(&mut self, lane: Lane, time: u64, last: u64) -> u64 {
        self.delays.as_mut().map_or(time.max(last), |delays| delays.arrival(lane, time))
    }

    /// Carries a transfer whose last flit leaves `sending` cycles after its issue. Returns when it
    /// is done, for each kind of barrier.
    pub fn carry(
        &mut self,
        (&Transfer { access, noc, bytes, kind }, sending): (&Transfer, u64),
        nodes: &[Node],
        cores: &mut [Mutex<Core>],
        world: &World,
    ) -> [u64; 4] {
        let (time, sender, noc) = (access.time, access.site.core, usize::from(noc));
        let (kernel, here) = (usize::from(access.site.kernel), nodes[sender as usize]);
        let mut last_arrival = Core::at(cores, sender).processors[kernel].traffic.last_arrival[noc];
        let mut done = [0; 4];
        let lane = |to, multicast| Lane { from: sender, to, noc, multicast };
        match kind {
            TransferKind::ReadDram(_) | TransferKind::WriteDram { .. } => {}
            TransferKind::ReadCore { core, address, read, payload } => {
                let source = address..address + bytes;
                let signal =
                    Core::at(cores, sender).outbox.payloads[payload as usize].signal.take();
                if let Some(signal) = signal {
                    let race = Core::at(cores, core).arrive((source, signal), ([0; 2], &[]), world);
                    self.race = self.race.take().or(race);
                } else if bytes as usize <= FLAG_BYTES
                    && let Ok(both) = cores.get_disjoint_mut([sender as usize, core as usize])
                {
                    Core::poll_from(both.map(Core::of), &access, &source);
                }
                let payload =
                    Payload::of(Core::at(cores, core).l1.read(address, bytes, &world.dram));
                done[READS] = time + sending + round_trip(here, nodes[core as usize]);
                let asker = Core::at(cores, sender);
                let reads = &mut asker.processors[kernel].traffic.reads[noc];
                reads[read as usize].from = Origin::Core(Some(payload));
            }
            TransferKind::ToCore { core, address, payload, atomic, multicast } => {
                let there = nodes[core as usize];
                let mut arrival = time + sending + latency(noc, here, there);
                if atomic {
                    let reports = core == world.settings.dispatcher();
                    let cycles = if reports { timing::REPORT } else { timing::ATOMIC };
                    arrival += self.atomics[core as usize].book(time, cycles);
                } else {
                    done[WRITES_SENT] = time + sending;
                }
                last_arrival = self.arrival(lane(core, multicast), arrival, last_arrival);
                done[if atomic { ATOMICS } else { WRITES }] =
                    last_arrival + latency(noc, there, here);
                let payload = Core::at(cores, sender).outbox.payloads[payload as usize].clone();
                Core::at(cores, core).record_arrival(&access, last_arrival, address, bytes);
                Core::at(cores, core).deliver(last_arrival, address, payload);
                self.reached.push(core);
            }
            TransferKind::Multicast { to, loopback, address, payload } => {
                // Before each packet leaves, the farthest router must have answered.
                let packets = u64::from(bytes).div_ceil(timing::PACKET_BYTES);
                let reserving = packets * round_trip(here, far_corner(to, noc, world));
                let own = &mut self.multicasts[sender as usize][noc];
                let own = own.book(time, reserving + Packets::multicast(bytes).cycles());
                done[WRITES_SENT] = time + own.max(sending + reserving);
                let earliest = last_arrival;
                let payload = Core::at(cores, sender).outbox.payloads[payload as usize].clone();
                for core in to.cores(&world.settings).filter(|&core| loopback || core != sender) {
                    let there = nodes[core as usize];
                    let arrival = done[WRITES_SENT] + latency(noc, here, there);
                    let arrival = self.arrival(lane(core, true), arrival, earliest);
                    last_arrival = last_arrival.max(arrival);
                    done[WRITES] = done[WRITES].max(arrival + latency(noc, there, here));
                    Core::at(cores, core).record_arrival(&access, arrival, address, bytes);
                    Core::at(cores, core).deliver(arrival, address, payload.clone());
                    self.reached.push(core);
                }
            }
        }
        Core::at(cores, sender).processors[kernel].traffic.last_arrival[noc] = last_arrival;
        done
    }
}
