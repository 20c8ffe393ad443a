//! Printing that cannot panic.
//!
//! `println!` panics when its pipe is closed, as by `| head`, and a run's results must not depend on
//! who listens. Writing to `io::stdout()` would avoid that, but a test harness captures only the
//! macros. So these use the macros, with a value that ignores a failed write.

use std::fmt;

struct IgnoreErrors<T>(T);

impl<T: fmt::Display> fmt::Display for IgnoreErrors<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // One write, so that the lines of several processes do not mix.
        let _ = f.write_str(&format!("{}\n", self.0));
        Ok(())
    }
}

/// Writes a line to standard output, unless that is closed or full.
pub(crate) fn print_line(text: impl fmt::Display) {
    print!("{}", IgnoreErrors(text));
}

/// Writes a line to standard error, unless that is closed or full.
pub(crate) fn eprint_line(text: impl fmt::Display) {
    eprint!("{}", IgnoreErrors(text));
}
