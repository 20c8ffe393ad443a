//! Which pages of an allocation a tensor has.

use std::ops::Range;

/// `count` pages in runs of `run`. The first run starts at page `first`, and the others follow
/// `pitch` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pages {
    pub first: u32,
    pub count: u32,
    /// It divides `count`, and is 0 if the pages are all neighbours.
    pub run: u32,
    pub pitch: u32,
}

impl Pages {
    pub fn neighbours(first: u32, count: u32) -> Self {
        Self { first: if count == 0 { 0 } else { first }, count, run: 0, pitch: 0 }
    }

    pub fn in_runs(first: u32, count: u32, run: u32, pitch: u32) -> Self {
        if count <= run || run == pitch {
            return Self::neighbours(first, count);
        }
        Self { first, count, run, pitch }
    }

    /// The allocation's page that is number `page` of these.
    pub fn stored(self, page: u32) -> u32 {
        self.first
            + page.checked_div(self.run).map_or(page, |run| run * self.pitch + page % self.run)
    }

    /// The ranges of the allocation's pages that hold some of these, in order.
    pub fn runs_of(self, mut pages: Range<u32>) -> impl Iterator<Item = Range<u32>> {
        std::iter::from_fn(move || {
            let start = pages.start;
            let to_end = start.checked_rem(self.run).map_or(u32::MAX, |within| self.run - within);
            let length = to_end.min(pages.len() as u32);
            pages.start += length;
            (length > 0).then(|| self.stored(start)..self.stored(start) + length)
        })
    }

    pub fn runs(self) -> impl Iterator<Item = Range<u32>> {
        self.runs_of(0..self.count)
    }

    /// Those of these pages that `part` numbers, if they can be put as runs at an even pitch.
    pub fn select(self, part: Self) -> Option<Self> {
        if self.run == 0 {
            return Some(Self::in_runs(self.first + part.first, part.count, part.run, part.pitch));
        }
        let mut runs = Vec::<Range<u32>>::new();
        for run in part.runs().flat_map(|run| self.runs_of(run)) {
            match runs.last_mut() {
                Some(last) if last.end == run.start => last.end = run.end,
                _ => runs.push(run),
            }
        }
        let [first, second, ..] = &runs[..] else {
            return Some(Self::neighbours(runs.first().map_or(0, |run| run.start), part.count));
        };
        let pitch = second.start - first.start;
        let even = Self::in_runs(first.start, part.count, first.len() as u32, pitch);
        (part.count.is_multiple_of(even.run) && even.runs().eq(runs)).then_some(even)
    }

    pub fn overlaps(self, other: Self) -> bool {
        ranges_meet(self.runs(), other.runs())
    }
}

/// Whether two rising lists of ranges have a number in common.
pub(crate) fn ranges_meet(
    ours: impl Iterator<Item = Range<u32>>,
    theirs: impl Iterator<Item = Range<u32>>,
) -> bool {
    let (mut ours, mut theirs) = (ours.peekable(), theirs.peekable());
    while let (Some(a), Some(b)) = (ours.peek(), theirs.peek()) {
        if a.start < b.end && b.start < a.end {
            return true;
        }
        if a.end <= b.start {
            ours.next()
        } else {
            theirs.next()
        };
    }
    false
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn listed(pages: Pages) -> Vec<u32> {
        (0..pages.count).map(|page| pages.stored(page)).collect()
    }

    fn any_pages() -> impl Strategy<Value = Pages> {
        (0..6_u32, 0..5_u32, 1..4_u32, 0..4_u32)
            .prop_map(|(first, runs, run, gap)| Pages::in_runs(first, runs * run, run, run + gap))
    }

    proptest! {
        #[test]
        fn runs_overlaps_and_selections_agree_with_lists_of_pages(a in any_pages(), b in any_pages()) {
            let (ours, theirs) = (listed(a), listed(b));
            prop_assert_eq!(&Vec::from_iter(a.runs().flatten()), &ours);
            prop_assert_eq!(a.overlaps(b), ours.iter().any(|page| theirs.contains(page)));
            let wanted: Option<Vec<_>> = theirs.iter().map(|&at| ours.get(at as usize).copied()).collect();
            if let (Some(wanted), Some(selected)) = (wanted, a.select(b)) {
                prop_assert_eq!(listed(selected), wanted);
            }
        }
    }
}
