//! What a tuning aims at, and what becomes of each candidate.

use serde::{Deserialize, Serialize};

/// The time that a [`Tuner`](super::Tuner) minimises.
///
/// [`Tuner`](super::Tuner) has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Aim {
    /// Wall-clock time on the host, from the submit to the event.
    #[default]
    Wall,
    /// The device's own clock. On the emulator that is the modelled card's.
    Device,
}

/// What became of a candidate.
///
/// [`Tuner`](super::Tuner) has an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// It was right, and its quickest run took this many microseconds.
    Timed(f64),
    /// It gave a wrong answer, of which this is the first element.
    Wrong(String),
    /// It could not be loaded or run, for this reason.
    Failed(String),
}

/// A candidate that was tried.
///
/// [`Tuner`](super::Tuner) has an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The candidate's name.
    pub name: String,
    /// Its cores.
    pub cores: usize,
    /// How it did.
    pub verdict: Verdict,
}
