//! A first-fit allocator over a range of addresses. It touches no memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter,
    ops::Range,
};

/// Hands out pieces of an address range. Pieces are as aligned as the range and their sizes are.
///
/// A search looks at one gap of each size that is large enough, and never at the pieces in use. Gaps
/// of k different sizes take k^2 / 2 units of the range between them, so there are few such sizes.
#[derive(Clone, Debug)]
pub struct Arena {
    range: Range<u64>,
    /// Start and end of each piece in use.
    used: BTreeMap<u64, u64>,
    /// Size and start of each gap between them.
    gaps: BTreeSet<(u64, u64)>,
}

impl Arena {
    /// An arena with all of `range` free.
    pub fn new(range: Range<u64>) -> Self {
        let mut arena = Self { range: range.clone(), used: BTreeMap::new(), gaps: BTreeSet::new() };
        arena.add_gap(range);
        arena
    }

    /// Takes the lowest free piece of `bytes` bytes, which must not be zero.
    pub fn take_low(&mut self, bytes: u64) -> Option<u64> {
        let gap = self.lowest_of_each_size(bytes).min_by_key(|&(_, start)| start)?;
        Some(self.take(gap, gap.1, bytes))
    }

    /// Takes the highest free piece of `bytes` bytes, which must not be zero.
    pub fn take_high(&mut self, bytes: u64) -> Option<u64> {
        let highest = |(size, _)| self.gaps.range(..=(size, u64::MAX)).next_back().copied();
        let gaps = self.lowest_of_each_size(bytes).filter_map(highest);
        let (size, start) = gaps.max_by_key(|&(_, start)| start)?;
        Some(self.take((size, start), start + size - bytes, bytes))
    }

    /// Frees the piece that starts at `start`, and returns it.
    pub fn give_back(&mut self, start: u64) -> Option<Range<u64>> {
        let end = self.used.remove(&start)?;
        let low = self.used.range(..start).next_back().map_or(self.range.start, |(_, &end)| end);
        let high = self.used.range(end..).next().map_or(self.range.end, |(&start, _)| start);
        self.gaps.remove(&(start - low, low));
        self.gaps.remove(&(high - end, end));
        self.add_gap(low..high);
        Some(start..end)
    }

    /// The size of the largest free piece.
    pub fn largest_free(&self) -> u64 {
        self.gaps.last().map_or(0, |&(size, _)| size)
    }

    /// The free bytes below the lowest piece in use.
    pub fn free_at_start(&self) -> u64 {
        self.used.keys().next().unwrap_or(&self.range.end) - self.range.start
    }

    /// The gaps that a search for `bytes` bytes looks at.
    fn lowest_of_each_size(&self, bytes: u64) -> impl Iterator<Item = (u64, u64)> {
        let at_least = |size| self.gaps.range((size, 0)..).next().copied();
        iter::successors(at_least(bytes), move |&(size, _)| at_least(size + 1))
    }

    fn take(&mut self, (size, gap): (u64, u64), start: u64, bytes: u64) -> u64 {
        self.gaps.remove(&(size, gap));
        self.add_gap(gap..start);
        self.add_gap(start + bytes..gap + size);
        self.used.insert(start, start + bytes);
        start
    }

    fn add_gap(&mut self, gap: Range<u64>) {
        self.gaps.extend((!gap.is_empty()).then(|| (gap.end - gap.start, gap.start)));
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_search_looks_at_few_gaps_however_many_pieces_and_gaps_there_are() {
        let mut arena = Arena::new(0..1 << 32);
        let starts: Vec<_> = (0..20_000).map(|_| arena.take_low(64).unwrap()).collect();
        assert_eq!(arena.lowest_of_each_size(64).count(), 1);
        for &start in starts.iter().step_by(2) {
            arena.give_back(start);
        }
        let looks = [64, 128].map(|bytes| arena.lowest_of_each_size(bytes).count());
        assert_eq!((looks, arena.gaps.len()), ([2, 1], 10_001));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn each_piece_is_the_first_that_fits_and_all_room_comes_back(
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
                let is_free = |&at: &u64| held.iter().all(|p| p.end <= at || at + bytes <= p.start);
                let mut free = (100..=2100 - bytes).filter(is_free);
                prop_assert_eq!(start, if action == 0 { free.next() } else { free.next_back() });
                held.extend(start.map(|start| start..start + bytes));
            }
            for piece in held {
                arena.give_back(piece.start);
            }
            prop_assert_eq!(arena.largest_free(), 2000);
        }
    }
}
