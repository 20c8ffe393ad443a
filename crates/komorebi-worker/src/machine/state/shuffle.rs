//! Schedule seeds: kernels stall and transfers are late, as they may be on a card.
//!
//! Each core and the fabric draw from streams of their own, in an order that depends on modelled
//! time alone. So a seed replays exactly, on any number of threads.

use std::collections::HashMap;

/// The longest delay is 2 to this power, in cycles: several reads from DRAM.
const LONGEST: u64 = 12;

/// SplitMix64.
#[derive(Clone, Copy, Debug)]
pub struct DelayRng(u64);

impl DelayRng {
    pub fn new(seed: u64, stream: u32) -> Self {
        Self(Self(Self(seed).next_u64() ^ u64::from(stream)).next_u64())
    }

    fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }

    /// Cycles, half of the time none. Every order of magnitude is as likely as another.
    pub fn delay(&mut self) -> u64 {
        let bits = self.next_u64();
        (bits & 1) * ((bits >> 32) % (2 << ((bits >> 1 & 0xFFFF) % LONGEST)))
    }
}

/// Packets on one of these do not overtake each other. Nothing else on a NoC is ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub from: u32,
    pub to: u32,
    pub noc: usize,
    pub multicast: bool,
}

/// The fabric's part.
#[derive(Debug)]
pub struct Delays {
    pub rng: DelayRng,
    last_arrivals: HashMap<Lane, u64>,
}

impl Delays {
    pub fn new(seed: u64) -> Self {
        Self { rng: DelayRng::new(seed, u32::MAX), last_arrivals: HashMap::new() }
    }

    /// When a packet arrives that could be there at `time`.
    pub fn arrival(&mut self, lane: Lane, time: u64) -> u64 {
        let last = self.last_arrivals.entry(lane).or_default();
        *last = (time + self.rng.delay()).max(*last);
        *last
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packets_overtake_only_those_of_other_lanes() {
        let mut delays = Delays::new(7);
        let lane = |to| Lane { from: 0, to, noc: 0, multicast: false };
        let pairs: Vec<_> = (0..50)
            .map(|time| [1, 2].map(|to| delays.arrival(lane(to), time * 1000 + u64::from(to))))
            .collect();
        assert!(pairs.is_sorted_by_key(|pair| pair[0]) && pairs.is_sorted_by_key(|pair| pair[1]));
        assert!(pairs.iter().any(|[first, second]| second < first));
    }
}
