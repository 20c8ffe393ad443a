//! The file that a session writes its trace to when it closes.
//!
//! A session cannot know which files its program reads and writes, and the file's name often comes
//! from a variable. So the trace replaces only an empty file, an earlier trace, or a .json file that
//! has not changed since the session opened.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
    time::SystemTime,
};

use komorebi_device::Draft;

use super::{Trace, cannot_write, summary::OPENING};
use crate::{Result, base::console, chip::tracer::OnClose};

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|file| file.modified()).ok()
}

/// `at_opening` is the time at which the file had last been modified when the session opened.
fn check_replaceable(path: &Path, at_opening: Option<SystemTime>) -> io::Result<()> {
    let is_json = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"));
    let unchanged = modified(path) == at_opening;
    if !path.is_file() || is_json && unchanged {
        return Ok(());
    }
    let mut start = Vec::new();
    File::open(path)?.take(OPENING.len() as u64).read_to_end(&mut start)?;
    if start.is_empty() || start == OPENING.as_bytes() {
        return Ok(());
    }
    let state = if unchanged { "holds" } else { "has meanwhile been given" };
    Err(io::Error::other(format!(
        "it {state} something else, which the trace would replace; give the trace \
         (KOMOREBI_TRACE) a file of its own"
    )))
}

/// Checks that a trace can be written to a file, and returns a function that writes it there.
pub(crate) fn writer(given: &Path) -> Result<OnClose> {
    // It is absolute, and its links have been followed.
    let path = Draft::check(given).map_err(cannot_write(given))?;
    let at_opening = modified(&path);
    check_replaceable(&path, at_opening).map_err(cannot_write(given))?;
    Ok(Box::new(move |data| {
        // A session that ran nothing must not replace the trace of one that did.
        if data.launches.is_empty() {
            return;
        }
        let (trace, checked) = (Trace(data), check_replaceable(&path, at_opening));
        match checked.map_err(cannot_write(&path)).and_then(|()| trace.save(&path)) {
            Ok(()) => {
                console::eprint_line(format!("{}\nwrote {}", trace.profile(), path.display()))
            }
            Err(error) => console::eprint_line(format!("warning: {error}")),
        }
    }))
}
