//! Which candidates take the emulator the least wall time.

use super::problem::{Blocking, Movers, Problem};
use crate::ops::Candidate;

/// Threads that together read a host's memory as fast as it goes.
const STREAMS: usize = 8;
/// With more, the rows of A that the cores keep no longer fit a host's last cache together.
const MOST_CORES: usize = 32;
/// Tiles along k in a step of a `-long` candidate.
const LONG_STEP: usize = 32;

/// Reorders a list that has the best for a card first, and keeps that order among equals.
pub fn put_quickest_first(problem: &Problem, l1_bytes: usize, list: &mut Vec<Candidate<Blocking>>) {
    // A page that is read stands for its source, while a multicast one is copied to each core; and
    // a larger block unpacks less for each product.
    let waste = |way: &Blocking| (way.lattice.is_some(), way.block[0] * way.block[1] < 8);
    if problem.tiles()[0] > 2 {
        list.sort_by_key(|way| {
            (waste(&way.launch), !problem.holds(&way.launch), way.cores > MOST_CORES)
        });
    } else if problem.height() <= 2 {
        // Each core reads all of A, and with so few rows a read costs as much as its products.
        list.sort_by_key(|Candidate { launch, cores, .. }| {
            (waste(launch), cores.abs_diff(STREAMS), launch.movers != Movers::Reader)
        });
        if let Some(long) = list.first().and_then(|best| lengthened(problem, l1_bytes, best)) {
            list.insert(0, long);
        }
    }
}

/// The same way in longer steps, which take fewer rounds. Filling them costs the emulator no copy.
fn lengthened(
    problem: &Problem,
    l1_bytes: usize,
    way: &Candidate<Blocking>,
) -> Option<Candidate<Blocking>> {
    let k = problem.tiles()[1].div_ceil(way.launch.split).max(1);
    let long = Blocking { step: k.div_ceil(k.div_ceil(LONG_STEP)), ..way.launch };
    (k > 2 * LONG_STEP && problem.l1_bytes(&long) <= l1_bytes)
        .then(|| Candidate::new(format!("{}-long", way.name), way.cores, long))
}
