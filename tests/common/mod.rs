//! What the integration tests share.

#![allow(dead_code, reason = "each test binary uses its own part")]

use std::{env, path::PathBuf, time::Duration};

use komorebi::{Command, Event, Result, Run, Session, SessionBuilder, Target};

/// A timeout that a correct test never reaches, however slow the machine.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// The emulator, whatever the environment names.
pub fn emulator() -> SessionBuilder {
    Session::builder().target(Target::Emulator).timeout(PATIENCE)
}

/// Submits a command and waits for it.
pub fn call(run: &Run, command: Command) -> Result<Event> {
    run.wait(run.submit(command)?, PATIENCE)
}

/// A path within the repository.
pub fn repository(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The number, from 1, of the one line of `source` that holds `text`.
pub fn line_of(source: &str, text: &str) -> u32 {
    let lines: Vec<u32> =
        (1..).zip(source.lines()).filter(|(_, line)| line.contains(text)).map(|(n, _)| n).collect();
    assert_eq!(lines.len(), 1, "`{text}` should be on one line");
    lines[0]
}

/// Repeatable random numbers (SplitMix64).
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }

    /// From 0 to `end - 1`.
    pub fn below(&mut self, end: usize) -> usize {
        (self.next() % end as u64) as usize
    }

    /// From -1 to 1.
    pub fn real(&mut self) -> f64 {
        (self.next() >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    }
}
