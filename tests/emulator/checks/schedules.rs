//! Schedule seeds, and poison in fresh memory.

use std::collections::BTreeSet;

use komorebi::ndarray::s;

use super::cases::{emulator, launch};

#[test]
fn seeds_show_a_race_that_the_usual_schedule_hides() {
    let first = |builder: komorebi::SessionBuilder| {
        launch(&builder.open().unwrap(), "flag_on_other_noc", 2).unwrap().0[[0, 0]]
    };
    assert_eq!(first(emulator()), 1.0);
    let seen: Vec<_> = (0..20).map(|seed| first(emulator().schedule_seed(seed))).collect();
    assert!(seen.iter().any(|&poison| poison < -1e17) && seen.contains(&1.0), "{seen:?}");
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
    let (fresh, _) = launch(&emulator().open().unwrap(), "fresh_memory", 1).unwrap();
    assert_eq!(fresh[[0, 0]], first(true));
    let tile = fresh.slice(s![..32, ..]);
    for line in tile.rows().into_iter().chain(tile.columns()) {
        assert!(line.iter().all(|value| value.is_finite()) && line.sum() < -1e17);
        assert!(line.iter().any(|&value| value > 1e16), "{line}");
    }
}
