//! Programs that work together: shared cores, views, order from the tensors, and sequences.

mod kept;
mod order;
mod random;
mod sequences;
mod switches;
mod views;

use komorebi::{Grid, Session, SessionBuilder};

fn small() -> SessionBuilder {
    test_support::emulator().grid(Grid::new(4, 2))
}

fn session() -> Session {
    small().open().unwrap()
}

/// Asserts that a result is an error with this code, whose text has all these words.
#[track_caller]
fn refused<T>(result: komorebi::Result<T>, code: &str, words: &[&str]) {
    let error = result.err().expect("it must be refused");
    assert_eq!(error.code(), code, "{error}");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

/// The names of the events of a category in a session's trace.
fn traced(session: &Session, category: &str) -> Vec<String> {
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    session.trace().unwrap().save(file.path()).unwrap();
    let trace: serde_json::Value =
        serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    let events = events.filter(|event| event["cat"] == category && event["ph"] != "e");
    events.map(|event| event["name"].as_str().unwrap().into()).collect()
}
