//! Puts a round's transfers in the order of their times.

use std::mem;

/// Fewer are sorted sooner by comparing them.
const MIN_COUNTED: usize = 40;
const DIGIT_BITS: u32 = 7;

/// A stable radix sort. A round's times lie close together, so it takes two or three passes.
#[derive(Debug, Default)]
pub struct TimeOrder {
    sorted: Vec<(u64, u32)>,
    scratch: Vec<(u64, u32)>,
}

impl TimeOrder {
    /// Each time with its index, earliest first.
    pub fn of(&mut self, times: impl Iterator<Item = u64>) -> &[(u64, u32)] {
        let Self { sorted, scratch } = self;
        sorted.clear();
        sorted.extend(times.zip(0..));
        if sorted.len() < MIN_COUNTED {
            sorted.sort_by_key(|&(time, _)| time);
            return sorted;
        }
        let widen =
            |(low, high): (u64, u64), &(time, _): &(u64, u32)| (low.min(time), high.max(time));
        let (first, last) = sorted.iter().fold((u64::MAX, 0), widen);
        scratch.resize(sorted.len(), (0, 0));
        for shift in (0..u64::BITS - (last - first).leading_zeros()).step_by(DIGIT_BITS as usize) {
            let digit = |time: u64| ((time - first) >> shift) as usize % (1 << DIGIT_BITS);
            let (mut places, mut total) = ([0_u32; 1 << DIGIT_BITS], 0);
            sorted.iter().for_each(|&(time, _)| places[digit(time)] += 1);
            places.iter_mut().for_each(|place| total += mem::replace(place, total));
            for &entry in &*sorted {
                let place = &mut places[digit(entry.0)];
                scratch[*place as usize] = entry;
                *place += 1;
            }
            mem::swap(sorted, scratch);
        }
        sorted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_a_stable_sort() {
        let (mut order, mut state) = (TimeOrder::default(), 1_u64);
        for case in 0..300 {
            let times = Vec::from_iter((0..case).map(|_| {
                state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                (state >> 1 >> (case % 64)) + 1_000_000
            }));
            let mut expected = Vec::from_iter(times.iter().copied().zip(0..));
            expected.sort_unstable();
            assert_eq!(order.of(times.into_iter()), expected);
        }
    }
}
