//! Text from tokens that arrive one at a time.

use super::Tokenizer;
use crate::Result;

/// Gives the text that each new token adds. A token alone does not say: a character can be split
/// over several, and some tokenizers drop the space that starts a text.
#[derive(Debug)]
pub struct TextStream<'a> {
    tokenizer: &'a Tokenizer,
    /// Some ids whose text has been given, and then those that are held back.
    ids: Vec<u32>,
    given: usize,
}

impl<'a> TextStream<'a> {
    /// A stream that continues the text of `before`, which may be empty.
    pub fn new(tokenizer: &'a Tokenizer, before: &[u32]) -> Self {
        Self { tokenizer, ids: before.to_vec(), given: before.len() }
    }

    /// The text that this token completes. It is empty while a character is unfinished.
    pub fn push(&mut self, id: u32) -> Result<String> {
        self.ids.push(id);
        let text = self.held_back()?;
        if text.is_empty() || text.ends_with(char::REPLACEMENT_CHARACTER) {
            return Ok(String::new());
        }
        self.ids.drain(..self.given);
        self.given = self.ids.len();
        Ok(text)
    }

    /// The text that is still held back, with U+FFFD for an unfinished character.
    pub fn finish(self) -> Result<String> {
        self.held_back()
    }

    fn held_back(&self) -> Result<String> {
        let (given, held) = self.ids.split_at(self.given);
        match self.tokenizer.decode(&self.ids)?.strip_prefix(&self.tokenizer.decode(given)?) {
            Some(text) => Ok(text.into()),
            // A stray byte can spoil the characters before it, which are already out.
            None => self.tokenizer.decode(held),
        }
    }
}
