//! Schedule seeds, and poison in fresh memory.

use std::collections::BTreeSet;

use crate::cases::{emulator, launch};

#[test]
fn seeds_show_a_race_that_the_usual_schedule_hides() {
    let first = |builder: komorebi::SessionBuilder| {
        launch(&builder.open().unwrap(), "flag_on_other_noc", 2).unwrap().0[[0, 0]]
    };
    assert_eq!(first(emulator()), 1.0);
    let seen: Vec<_> = (0..20).map(|seed| first(emulator().schedule_seed(seed))).collect();
    assert!(seen.contains(&0.0) && seen.contains(&1.0), "{seen:?}");
}

#[test]
fn a_seed_replays_to_the_cycle_on_any_number_of_threads_and_other_seeds_differ() {
    let time = |seed, threads| {
        let session = emulator().schedule_seed(seed).threads(threads).open().unwrap();
        launch(&session, "partition", 8).unwrap().1.cycles()
    };
    let times: Vec<_> = (0..4).map(|seed| time(seed, 1)).collect();
    assert_eq!((0..4).map(|seed| time(seed, 3)).collect::<Vec<_>>(), times);
    assert_eq!(times.iter().collect::<BTreeSet<_>>().len(), 4, "{times:?}");
}

#[test]
fn poison_shows_a_kernel_that_takes_a_fresh_buffer_for_zeros() {
    let first = |poison| {
        launch(&emulator().poison(poison).open().unwrap(), "fresh_memory", 1).unwrap().0[[0, 0]]
    };
    assert_eq!(first(false), 0.0);
    assert!(first(true).is_finite() && first(true) < -1e17);
}
