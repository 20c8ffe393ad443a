//! Shares out the wall time of a launch that has no modelled time.
//!
//! Each round is timed once, so the parts add up to the whole however commands overlap. The commands
//! in flight split a round in proportion to how long their kernels ran in it, or evenly if none ran.

use std::{
    collections::{BTreeMap, HashMap},
    mem,
    time::Instant,
};

use crate::protocol::recording::{Activity, SequenceStart, WallCost};

/// `KM_HANDLER_SWITCH`, which is no command of the user's.
pub const SWITCH: u32 = 240;
/// The bits of a command's header that name its program and its handler.
const PROGRAM_AND_HANDLER: u32 = 0xFF00_00FF;
/// The size of a `km_origin_t`, and `KM_RING_SLOTS`.
const ORIGIN_BYTES: u32 = 8;
const RING_SLOTS: u32 = 16;

#[derive(Debug)]
struct Flight {
    sequence: u32,
    activity: Activity,
    /// For how many nanoseconds its kernels have run in this round, over all threads.
    busy: u64,
}

#[derive(Debug)]
pub struct WallTimes {
    /// What gets the time in which no command is in flight.
    idle: Activity,
    since: Instant,
    in_flight: Vec<Flight>,
    /// The open requests that run sequences.
    starts: HashMap<u32, SequenceStart>,
    totals: BTreeMap<Activity, WallCost>,
}

impl WallTimes {
    /// A `plain` launch has no commands.
    pub fn new(plain: bool) -> Self {
        let idle = if plain { Activity::Launch } else { Activity::Between };
        let totals = [(idle, WallCost { runs: plain.into(), ..WallCost::default() })].into();
        Self { idle, since: Instant::now(), in_flight: Vec::new(), starts: HashMap::new(), totals }
    }

    /// The time until now was the host's or the recording's, and does not count.
    pub fn restart_clock(&mut self) {
        self.since = Instant::now();
    }

    /// The nanoseconds since the clock was restarted.
    pub fn elapsed(&self) -> u64 {
        self.since.elapsed().as_nanos() as u64
    }

    /// A request runs a sequence or, with `None`, has ended.
    pub fn set_start(&mut self, request: u32, start: Option<SequenceStart>) {
        match start {
            Some(start) => self.starts.insert(request, start),
            None => self.starts.remove(&request),
        };
    }

    /// A command was issued in this round, so its slot still holds its origin. `word` reads the
    /// dispatcher's L1.
    pub fn issue(&mut self, sequence: u32, header: u32, word: impl FnMut(u32) -> u32) {
        let (slot, header) = (header >> 16 & 0xFF, header & PROGRAM_AND_HANDLER);
        let activity = match self.step_in(slot % RING_SLOTS, word) {
            _ if header & 0xFF == SWITCH => Activity::Switch,
            Some((sequence, node)) => Activity::Step { sequence, node, header },
            None => Activity::Command { header },
        };
        self.totals.entry(activity).or_default().runs += 1;
        self.in_flight.push(Flight { sequence, activity, busy: 0 });
    }

    /// The sequence and the node that the command in a slot came from, if any.
    fn step_in(&self, slot: u32, mut word: impl FnMut(u32) -> u32) -> Option<(u32, u32)> {
        let origin = self.starts.values().next()?.origins + slot * ORIGIN_BYTES;
        Some((self.starts.get(&word(origin))?.sequence, word(origin + 4) >> 8))
    }

    pub fn end(&mut self, sequence: u32) {
        self.in_flight.retain(|flight| flight.sequence != sequence);
    }

    /// Takes what a kernel has spent in this round on the command with this sequence number.
    pub fn charge(&mut self, sequence: u32, cost: WallCost) {
        // A kernel that a switch has just started has taken no command yet.
        let own = self.in_flight.iter().position(|flight| flight.sequence == sequence);
        let switch = || self.in_flight.iter().position(|it| it.activity == Activity::Switch);
        let activity = own.or_else(switch).map_or(self.idle, |place| {
            self.in_flight[place].busy += cost.nanoseconds;
            self.in_flight[place].activity
        });
        *self.totals.entry(activity).or_default() += WallCost { nanoseconds: 0, ..cost };
    }

    /// Shares out a round, once its kernels are charged and before its commands are issued or ended.
    pub fn share_round(&mut self, mut nanoseconds: u64) {
        if self.in_flight.is_empty() {
            self.totals.entry(self.idle).or_default().nanoseconds += nanoseconds;
        } else if self.in_flight.iter().all(|flight| flight.busy == 0) {
            self.in_flight.iter_mut().for_each(|flight| flight.busy = 1);
        }
        let mut busy: u128 = self.in_flight.iter().map(|flight| u128::from(flight.busy)).sum();
        for flight in self.in_flight.iter_mut().filter(|flight| flight.busy > 0) {
            let own = u128::from(mem::take(&mut flight.busy));
            let part = (u128::from(nanoseconds) * own / busy) as u64;
            (nanoseconds, busy) = (nanoseconds - part, busy - own);
            self.totals.entry(flight.activity).or_default().nanoseconds += part;
        }
    }

    /// What is new since the last time.
    pub fn take(&mut self) -> Vec<(Activity, WallCost)> {
        mem::take(&mut self.totals).into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_commands_split_a_round_by_how_long_their_kernels_ran() {
        let mut times = WallTimes::new(false);
        times.share_round(7);
        (1..=3).for_each(|number| times.issue(number, number, |_| 0));
        times.share_round(30);
        times.charge(1, WallCost { nanoseconds: 900, ..WallCost::default() });
        times.charge(2, WallCost { nanoseconds: 300, ..WallCost::default() });
        times.share_round(1001);
        let parts = Vec::from_iter(times.take().iter().map(|(_, cost)| cost.nanoseconds));
        assert_eq!(parts, [760, 261, 10, 7]);
    }
}
