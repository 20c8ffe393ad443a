//! Gives a sequence's temporaries memory, which those that are never needed at once share.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap, HashMap},
    ops::RangeInclusive,
};

use super::items::Item;
use crate::{
    Result, Tensor,
    values::tensor::{Access, MemoryId},
};

/// From its first item to its last.
type Span = RangeInclusive<usize>;

/// What the steps do with the temporaries.
pub(super) struct Uses {
    spans: Vec<Option<Span>>,
    /// For each, which pages have been written, and how many have not.
    written: Vec<(Vec<bool>, usize)>,
    /// The pages that were written, in order, while a loop that may have no rounds is open.
    log: Vec<(usize, u32)>,
    /// The loops that are open: the first item, and for such a loop the log's length then.
    open: Vec<(usize, Option<usize>)>,
    loops: Vec<Span>,
}

impl Uses {
    pub fn new(temporaries: &[(Tensor, usize)]) -> Self {
        let written = temporaries.iter().map(|(tensor, _)| (Vec::new(), tensor.pages())).collect();
        let (log, open, loops) = Default::default();
        Self { spans: vec![None; temporaries.len()], written, log, open, loops }
    }

    /// Takes the next item, with the tensors that it declares. The error is a temporary that it reads
    /// before all those pages have been written.
    pub fn add(&mut self, place: usize, item: &Item, accesses: &[Access]) -> Result<(), usize> {
        match item {
            Item::Begin { count, .. } => {
                self.open.push((place, count.may_be_zero().then_some(self.log.len())));
            }
            Item::End { .. } => {
                let (first, logged) = self.open.pop().expect("each end has its beginning");
                self.loops.push(first..=place);
                for (index, page) in self.log.drain(logged.unwrap_or(self.log.len())..) {
                    self.written[index].0[page as usize] = false;
                    self.written[index].1 += 1;
                }
            }
            _ => {}
        }
        let temporaries = accesses.iter().filter_map(|access| match access.memory {
            MemoryId::Temporary { index, .. } => Some((index, access)),
            MemoryId::Address(_) => None,
        });
        for (index, access) in temporaries.clone() {
            let span = self.spans[index].get_or_insert(place..=place);
            *span = *span.start()..=place;
            let (pages, missing) = &self.written[index];
            let is_written = |page: u32| pages.get(page as usize) == Some(&true);
            if access.reads && *missing > 0 && !access.pages.runs().flatten().all(is_written) {
                return Err(index);
            }
        }
        let logs = self.open.iter().any(|(_, logged)| logged.is_some());
        for (index, access) in temporaries.filter(|(_, access)| access.writes) {
            let (pages, missing) = &mut self.written[index];
            pages.resize(pages.len().max(*missing), false);
            for page in
                access.pages.runs().flatten().take(if *missing > 0 { usize::MAX } else { 0 })
            {
                if !std::mem::replace(&mut pages[page as usize], true) {
                    *missing -= 1;
                    self.log.extend(logs.then_some((index, page)));
                }
            }
        }
        Ok(())
    }

    /// When each temporary that is used needs its memory. One that is made or used outside a loop and
    /// used inside it keeps its value through all the rounds.
    fn lives(&self, temporaries: &[(Tensor, usize)]) -> Vec<(Span, usize)> {
        let life = |(index, span): (usize, &Option<Span>)| {
            let ((mut first, mut last), made) = (span.clone()?.into_inner(), temporaries[index].1);
            // Inner loops come first.
            for (&begin, &end) in self.loops.iter().map(|span| (span.start(), span.end())) {
                let within = begin < made && made <= end && begin <= first && last <= end;
                if first <= end && begin <= last && !within {
                    (first, last) = (first.min(begin), last.max(end));
                }
            }
            Some((first..=last, index))
        };
        let mut lives = Vec::from_iter(self.spans.iter().enumerate().filter_map(life));
        lives.sort_by_key(|(life, index)| (*life.start(), *index));
        lives
    }

    /// The memory of each temporary that is used, and the bytes of it all. `allocate` makes a
    /// tensor like a temporary.
    pub fn place(
        &self,
        temporaries: &[(Tensor, usize)],
        allocate: impl Fn(&Tensor) -> Result<Tensor>,
    ) -> Result<(Vec<Option<Tensor>>, u64)> {
        let tensor = |index: usize| &temporaries[index].0;
        // The emulator's checks know an allocation by its format and the size of its pages.
        let kind = |index| (tensor(index).format(), tensor(index).page_bytes());
        // Each home is the largest of the temporaries that live in it.
        let (mut homes, mut home_of) = (Vec::<usize>::new(), vec![None; temporaries.len()]);
        let (mut busy, mut free) = (BinaryHeap::new(), HashMap::<_, BTreeSet<_>>::new());
        for (life, index) in self.lives(temporaries) {
            while let Some(&Reverse((_, home))) =
                busy.peek().filter(|it: &&Reverse<(usize, usize)>| it.0.0 < *life.start())
            {
                busy.pop();
                free.entry(kind(homes[home]))
                    .or_default()
                    .insert((tensor(homes[home]).pages(), home));
            }
            let (free, pages) = (free.entry(kind(index)).or_default(), tensor(index).pages());
            let best = free.range((pages, 0)..).next().or(free.last()).copied();
            let (room, home) =
                best.inspect(|best| _ = free.remove(best)).unwrap_or((0, homes.len()));
            homes.resize(homes.len().max(home + 1), index);
            if room < pages {
                homes[home] = index;
            }
            home_of[index] = Some(home);
            busy.push(Reverse((*life.end(), home)));
        }
        let homes =
            homes.into_iter().map(|index| allocate(tensor(index))).collect::<Result<Vec<_>>>()?;
        let bytes =
            homes.iter().map(|home| (home.pages() * home.aligned_page_bytes()) as u64).sum();
        Ok((home_of.into_iter().map(|home| Some(homes[home?].clone())).collect(), bytes))
    }
}
