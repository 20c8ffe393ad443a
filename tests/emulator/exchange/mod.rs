//! Cores and movers that work together: ports, reduces, broadcasts, streams and messages.

mod broadcast;
mod messages;
mod movers;
mod ports;

use std::fmt::Debug;

use komorebi::{Error, Result, Session};

/// A session with the plain schedule, and then some with seeded ones, each with its random numbers.
fn schedules() -> impl Iterator<Item = (Session, test_support::Random)> {
    (0..4).map(|seed| {
        let builder = test_support::emulator();
        let builder = if seed == 0 { builder } else { builder.schedule_seed(seed).poison(true) };
        (builder.open().unwrap(), test_support::Random(seed))
    })
}

/// Checks that an error has this code, and says all these things.
#[track_caller]
fn assert_says(outcome: Result<impl Debug>, code: &str, phrases: &[&str]) {
    let error: Error = outcome.expect_err(phrases[0]);
    let text = error.to_string();
    assert!(
        error.code() == code && phrases.iter().all(|p| text.contains(p)),
        "{phrases:?}: {text}"
    );
}
