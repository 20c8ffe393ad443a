//! Runs every example as a user would, from another folder, and holds the tutorial to what they do.
//! `tutorial/README.md` says how a page asks for that.

mod book;
mod cargo;
mod compare;
mod edits;
mod page;

use std::{fs, iter, path::PathBuf, process::Command, sync::Mutex, thread};

/// Each example's name and executable.
fn examples() -> Vec<(String, PathBuf)> {
    let entries = fs::read_dir(test_support::repository("examples"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let names: Vec<String> = entries
        .filter(|path| path.join("main.rs").exists())
        .map(|path| path.file_name().unwrap().to_string_lossy().into_owned())
        .collect();
    cargo::build(&names).examples.into_iter().collect()
}

fn output_of(executable: &PathBuf, seed: Option<u64>) -> String {
    let elsewhere = tempfile::tempdir().unwrap();
    let mut command = Command::new(executable);
    command.envs(seed.map(|seed| ("KOMOREBI_SEED", seed.to_string())));
    let output =
        command.current_dir(&elsewhere).env("KOMOREBI_TIMEOUT_SCALE", "20").output().unwrap();
    let [out, errors] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let name = executable.display();
    assert!(output.status.success(), "{name} failed with seed {seed:?}:\n{out}{errors}");
    assert!(!errors.contains("warning["), "{name} with seed {seed:?}:\n{errors}");
    out
}

#[test]
fn every_example_succeeds_and_the_whole_program_takes_about_the_cards_time() {
    let outputs: Vec<_> =
        examples().iter().map(|(name, path)| (name.clone(), output_of(path, None))).collect();
    let (_, whole) = outputs.iter().find(|(name, _)| name == "a_whole_program").unwrap();
    let time =
        |line: &str| line.strip_suffix(" us (modelled)")?.rsplit(' ').next()?.parse::<f64>().ok();
    let times: Vec<f64> = whole.lines().filter_map(time).collect();
    assert_eq!(times.len(), 2, "{whole}");
    for (time, card) in times.into_iter().zip([25.7, 6.9]) {
        assert!((time / card - 1.0).abs() < 0.25, "{time} us is far from the card's {card}");
    }
}

/// `KOMOREBI_TEST_SEEDS` says how many; CI asks for 20.
#[test]
fn every_example_succeeds_with_no_report_under_shuffled_schedules() {
    let seeds = std::env::var("KOMOREBI_TEST_SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    let examples = examples();
    let runs = Mutex::new(examples.iter().flat_map(|it| (1..=seeds).map(|seed| (&it.1, seed))));
    let next = || runs.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                for (path, seed) in iter::from_fn(next) {
                    output_of(path, Some(seed));
                }
            });
        }
    });
}
