//! Finding the earliest of many commands that has ended, without going through them all each time.
//!
//! A caller that drains a list passes it again and again, each time without the handle that it was
//! last given. So the sorted list is kept from one call to the next.

use std::collections::BTreeSet;

use crate::{Handle, Result};

/// A list of up to this length is sorted again at each call.
const SHORT: usize = 32;

/// The handles that a wait chooses from.
#[derive(Debug, Default)]
pub(super) struct Drain {
    handles: BTreeSet<Handle>,
    /// How many handles have been looked at, which the tests check is small.
    visited: usize,
}

impl Drain {
    /// Takes the list of a new call, unless it looks like the rest of the last one. Should that be
    /// wrong, [`earliest`](Self::earliest) finds out before it returns a handle that is not in it.
    pub fn begin(&mut self, list: &[Handle]) {
        let is_known = |end: Option<&Handle>| end.is_some_and(|end| self.handles.contains(end));
        let is_rest =
            list.len() == self.handles.len() && is_known(list.first()) && is_known(list.last());
        if list.len() <= SHORT || !is_rest {
            self.replace(list);
        }
    }

    fn replace(&mut self, list: &[Handle]) {
        self.visited += list.len();
        self.handles = list.iter().copied().collect();
    }

    /// The first and the last handle, in the order of runs and then of numbers.
    pub fn ends(&self) -> impl Iterator<Item = Handle> {
        [self.handles.first(), self.handles.last()].into_iter().flatten().copied()
    }

    /// Takes out the earliest handle of the list that has ended. No command after number `latest` has.
    pub fn earliest(
        &mut self,
        list: &[Handle],
        latest: u64,
        is_open: impl Fn(Handle) -> Result<bool>,
    ) -> Result<Option<Handle>> {
        self.ends().try_for_each(|end| is_open(end).map(drop))?;
        let mut candidates = self.handles.iter().take_while(|handle| handle.number <= latest);
        let ended = candidates.find(|&&handle| {
            self.visited += 1;
            matches!(is_open(handle), Ok(false))
        });
        let Some(&ended) = ended else { return Ok(None) };
        let mut is_ended = |handle: &Handle| {
            self.visited += 1;
            *handle == ended
        };
        // Most lists are in the order of submission or its reverse. In any other, the caller too
        // has to search for the handle to take it out.
        let mut from_both_ends = list.iter().zip(list.iter().rev());
        if from_both_ends.any(|(front, back)| is_ended(front) || is_ended(back)) {
            self.handles.remove(&ended);
            return Ok(Some(ended));
        }
        self.replace(list);
        self.earliest(list, latest, is_open)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn handles(numbers: impl IntoIterator<Item = u64>) -> Vec<Handle> {
        numbers.into_iter().map(|number| Handle { run: 0, number }).collect()
    }

    #[test]
    fn draining_a_list_looks_at_each_handle_a_few_times() {
        let (all, mut drain) = (handles(1..=20_000), Drain::default());
        for (done, &next) in all.iter().enumerate() {
            drain.begin(&all[done..]);
            // Each command ends only once it is waited for.
            for (latest, expected) in [(next.number - 1, None), (next.number, Some(next))] {
                let is_open = |handle: Handle| Ok(handle.number > latest);
                assert_eq!(drain.earliest(&all[done..], latest, is_open).unwrap(), expected);
            }
        }
        assert!(drain.visited < 4 * all.len(), "{}", drain.visited);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), cases: 32, ..Default::default() })]

        #[test]
        fn each_answer_is_the_earliest_that_has_ended_whatever_the_orders(
            mut list in Just(handles(1..=100)).prop_shuffle(),
            endings in Just(handles(1..=100)).prop_shuffle(),
        ) {
            let (mut drain, mut ended) = (Drain::default(), BTreeSet::new());
            for some in endings.chunks(3) {
                ended.extend(some);
                let latest = ended.last().map_or(0, |handle: &Handle| handle.number);
                drain.begin(&list);
                let got = drain.earliest(&list, latest, |handle| Ok(!ended.contains(&handle)));
                let expected = list.iter().copied().filter(|handle| ended.contains(handle)).min();
                prop_assert_eq!(got.unwrap(), expected);
                list.swap_remove(list.iter().position(|&it| Some(it) == expected).unwrap());
            }
        }
    }
}
