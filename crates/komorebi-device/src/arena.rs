//! A first-fit allocator over a range of addresses. It touches no memory.

use std::{collections::BTreeMap, ops::Range};

/// Hands out pieces of an address range. Pieces are as aligned as the range and their sizes are.
#[derive(Clone, Debug)]
pub struct Arena {
    range: Range<u64>,
    /// Start and end of each piece in use.
    used: BTreeMap<u64, u64>,
}

impl Arena {
    /// An arena with all of `range` free.
    pub fn new(range: Range<u64>) -> Self {
        Self { range, used: BTreeMap::new() }
    }

    /// Takes the lowest free piece of `bytes` bytes, which must not be zero.
    pub fn take_low(&mut self, bytes: u64) -> Option<u64> {
        let start = self.gaps().find(|gap| gap.end - gap.start >= bytes)?.start;
        self.used.insert(start, start + bytes);
        Some(start)
    }

    /// Takes the highest free piece of `bytes` bytes, which must not be zero.
    pub fn take_high(&mut self, bytes: u64) -> Option<u64> {
        let end = self.gaps().filter(|gap| gap.end - gap.start >= bytes).last()?.end;
        self.used.insert(end - bytes, end);
        Some(end - bytes)
    }

    /// Frees the piece that starts at `start`, and returns it.
    pub fn give_back(&mut self, start: u64) -> Option<Range<u64>> {
        self.used.remove(&start).map(|end| start..end)
    }

    /// The size of the largest free piece.
    pub fn largest_free(&self) -> u64 {
        self.gaps().map(|gap| gap.end - gap.start).max().unwrap_or(0)
    }

    /// The free bytes below the lowest piece in use.
    pub fn free_at_start(&self) -> u64 {
        self.gaps().next().map_or(0, |gap| gap.end - gap.start)
    }

    /// The pieces in use, lowest first.
    pub fn pieces(&self) -> impl Iterator<Item = Range<u64>> {
        self.used.iter().map(|(&start, &end)| start..end)
    }

    fn gaps(&self) -> impl Iterator<Item = Range<u64>> {
        let starts = [self.range.start].into_iter().chain(self.used.values().copied());
        let ends = self.used.keys().copied().chain([self.range.end]);
        starts.zip(ends).map(|(start, end)| start..end)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn pieces_never_overlap_and_all_room_comes_back(
            steps in prop::collection::vec((1..300_u64, 0..3_u8), 1..60),
        ) {
            let mut arena = Arena::new(100..2100);
            let mut held: Vec<Range<u64>> = Vec::new();
            for (bytes, action) in steps {
                if action == 2 && !held.is_empty() {
                    let piece = held.swap_remove(bytes as usize % held.len());
                    prop_assert_eq!(arena.give_back(piece.start), Some(piece));
                    continue;
                }
                let fits = arena.largest_free() >= bytes;
                let start = if action == 0 { arena.take_low(bytes) } else { arena.take_high(bytes) };
                prop_assert_eq!(start.is_some(), fits);
                if let Some(start) = start {
                    prop_assert!(start >= 100 && start + bytes <= 2100);
                    prop_assert!(held.iter().all(|p| p.end <= start || start + bytes <= p.start));
                    held.push(start..start + bytes);
                }
            }
            for piece in held {
                arena.give_back(piece.start);
            }
            prop_assert_eq!(arena.largest_free(), 2000);
        }
    }
}
