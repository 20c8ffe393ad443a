//! Guesses whether a batch of jobs will be long enough to share among threads.
//!
//! Programs repeat themselves. So, as in a branch predictor, the guess is what happened before when
//! the last few batches had the same jobs.

use std::time::Duration;

/// What it costs to move a few cores' state to another thread's caches and back, where the two share
/// no cache. Only longer batches gain by being shared.
pub const WORTH_MOVING: Duration = Duration::from_micros(40);
const CONTEXT_BITS: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Short,
    Unsure,
    Long,
}

/// The batches of one kind.
#[derive(Debug)]
pub struct Batches {
    /// 16 bits for each of the last four.
    history: u64,
    guesses: Vec<Length>,
}

impl Batches {
    pub fn new() -> Self {
        Self { history: 0, guesses: vec![Length::Unsure; 1 << CONTEXT_BITS] }
    }

    /// The guess for the next batch, whose jobs have these keys.
    pub fn next(&mut self, keys: impl Iterator<Item = usize>) -> &mut Length {
        let mix = |word: u64| word.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let set = keys.fold(0, |set: u64, key| set ^ 1 << (key % 64));
        self.history = self.history << 16 | mix(set) >> 48;
        &mut self.guesses[(mix(self.history) >> (u64::BITS - CONTEXT_BITS)) as usize]
    }
}

impl Length {
    /// The batch would have taken one thread so long.
    pub fn learn(&mut self, work: Duration) {
        *self = match (*self, work >= WORTH_MOVING) {
            (Self::Short, true) | (Self::Long, false) => Self::Unsure,
            (_, true) => Self::Long,
            (_, false) => Self::Short,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_learns_which_batches_of_a_cycle_are_long() {
        let cycle = [(120..121, 1), (0..2, 100), (0..2, 3), (0..2, 3), (120..121, 1), (0..4, 60)];
        let mut batches = Batches::new();
        for (turn, (keys, microseconds)) in cycle.iter().cycle().take(30).cloned().enumerate() {
            let guess = batches.next(keys);
            let right = if microseconds > 40 { Length::Long } else { Length::Short };
            assert!(*guess == right || turn < 2 * cycle.len(), "turn {turn}");
            guess.learn(Duration::from_micros(microseconds));
        }
    }
}
