//! What one kernel has cost the host in the current round, for each command.

use std::time::Instant;

use crate::protocol::recording::WallCost;

#[derive(Debug)]
pub struct Meter {
    since: Instant,
    /// By the command's sequence number. The times are those of the thread that ran the kernel.
    pub costs: Vec<(u32, WallCost)>,
}

impl Meter {
    pub fn new() -> Self {
        Self { since: Instant::now(), costs: Vec::new() }
    }

    /// The kernel begins a turn.
    pub fn start(&mut self) {
        self.since = Instant::now();
    }

    /// Charges a command with the time since the start or the last lap.
    pub fn lap(&mut self, sequence: u32) {
        let now = Instant::now();
        let nanoseconds = (now - self.since).as_nanos() as u64;
        self.since = now;
        self.charge(sequence, WallCost { nanoseconds, ..WallCost::default() });
    }

    /// Charges a command with a transfer to or from DRAM.
    pub fn transfer(&mut self, sequence: u32, bytes: u64, write: bool) {
        let (read, written) = if write { (0, bytes) } else { (bytes, 0) };
        self.charge(sequence, WallCost { read, written, ..WallCost::default() });
    }

    fn charge(&mut self, sequence: u32, cost: WallCost) {
        match self.costs.last_mut() {
            Some((last, total)) if *last == sequence => *total += cost,
            _ => self.costs.push((sequence, cost)),
        }
    }
}
