//! What a subcommand found, as text and as JSON.

use komorebi::{
    Limit, Timings,
    compare::{Comparison, Measurement},
    ops,
};
use serde::Serialize;

use crate::{doctor::Finding, outputs::Files, reports::Reports};

#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    /// The target, and each command or launch on each number of cores.
    #[serde(flatten)]
    pub comparison: Comparison,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Finding>,
    /// The programs that `kmr check` compiled.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub compiled: Vec<String>,
    /// Every candidate that the tuner tried.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tuning: Vec<ops::Outcome>,
    /// An operator's generated C++.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The folder that `kmr new` made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// The profile of a trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// What would give a device time, for an op that has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Lines for a person, after the table.
    #[serde(skip)]
    pub notes: Vec<String>,
    #[serde(skip)]
    pub reports: Reports,
    #[serde(skip)]
    pub files: Files,
}

/// The repeats of one command, launch or thread.
#[derive(Debug, Default)]
pub struct Samples {
    pub timings: Timings,
    /// The last repeat's.
    pub result: Option<u32>,
    /// Likewise.
    pub limit: Option<Limit>,
}

impl Samples {
    pub fn row(self, name: &str, cores: usize) -> Measurement {
        let mut row = Measurement::new(name, cores, &self.timings);
        (row.result, row.limit) = (self.result, self.limit);
        row
    }
}

pub fn time(microseconds: f64) -> String {
    match microseconds {
        us if us < 1e3 => format!("{us:.1} us"),
        us if us < 1e6 => format!("{:.2} ms", us / 1e3),
        us => format!("{:.2} s", us / 1e6),
    }
}

impl Outcome {
    pub fn text(&self) -> String {
        let findings = self.targets.iter().map(Finding::text);
        let table = (!self.comparison.runs.is_empty()).then(|| self.comparison.to_string());
        let lines = table
            .into_iter()
            .chain(self.note.iter().map(|note| format!("note: {note}")))
            .chain(self.profile.clone())
            .chain(findings)
            .chain(self.notes.iter().cloned());
        self.source.iter().cloned().chain(lines.map(|line| line + "\n")).collect()
    }
}
