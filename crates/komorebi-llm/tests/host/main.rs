//! What needs no device: settings, checkpoints, text and sampling.

mod checkpoints;
mod configs;
mod sampling;
mod text;

/// Asserts that a call failed with a message that holds all these words.
#[track_caller]
fn refused<T>(result: komorebi_llm::Result<T>, words: &[&str]) {
    let message = result.err().unwrap_or_else(|| panic!("nothing refused {words:?}")).to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} are not in: {message}");
}
