//! The loop that continues a text.

use crate::{Decoder, Result, Sampler};

/// How to continue a prompt: for how long, and how each token is picked.
///
/// ```no_run
/// use komorebi_llm::{Checkpoint, Decoder, Generation, Message, TextStream, Tokenizer};
///
/// let checkpoint = Checkpoint::open("SmolLM2-135M-Instruct")?;
/// let tokenizer = Tokenizer::open(checkpoint.folder())?;
/// let mut decoder = Decoder::builder(&checkpoint).load(&komorebi::Session::open()?)?;
///
/// let prompt = tokenizer.encode_chat(&[Message::user("What is a tile?")])?;
/// let generation = Generation::new(100).end_ids(checkpoint.end_ids(Some(&tokenizer)));
/// let mut text = TextStream::new(&tokenizer, &[]);
/// for token in generation.start(&mut decoder, &prompt)? {
///     print!("{}", text.push(token?)?);
/// }
/// println!("{}", text.finish()?);
/// # Ok::<(), komorebi_llm::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Generation {
    max_tokens: usize,
    end_ids: Vec<u32>,
    sampler: Sampler,
}

impl Generation {
    /// Greedy, for up to this many new tokens.
    pub fn new(max_tokens: usize) -> Self {
        Self { max_tokens, end_ids: Vec::new(), sampler: Sampler::default() }
    }

    /// Ends after any of these tokens.
    pub fn end_ids(self, end_ids: Vec<u32>) -> Self {
        Self { end_ids, ..self }
    }

    /// Picks each token with this. Unless it is greedy, the host reads each token's logits.
    pub fn sampler(self, sampler: Sampler) -> Self {
        Self { sampler, ..self }
    }

    /// Feeds the prompt, and gives the tokens that follow it.
    pub fn start<'a>(&self, decoder: &'a mut Decoder, prompt: &[u32]) -> Result<Tokens<'a>> {
        let likeliest = decoder.feed(prompt)?;
        Ok(self.resume(decoder, likeliest))
    }

    /// Gives the tokens that follow what a decoder was last fed. `likeliest` is what that feed
    /// returned.
    pub fn resume<'a>(&self, decoder: &'a mut Decoder, likeliest: u32) -> Tokens<'a> {
        Tokens { left: self.clone(), decoder, likeliest, unfed: None }
    }
}

/// The new tokens of a [`Generation`], each made when it is asked for.
///
/// They end after an end id, at the limit, when the context is full, or after an error. The last
/// one is not fed to the decoder, so start the next prompt of a conversation with it.
#[derive(Debug)]
#[must_use = "tokens are made only when they are asked for"]
pub struct Tokens<'a> {
    left: Generation,
    decoder: &'a mut Decoder,
    likeliest: u32,
    unfed: Option<u32>,
}

impl Tokens<'_> {
    fn pick(&mut self) -> Result<u32> {
        if let Some(token) = self.unfed {
            self.likeliest = self.decoder.feed(&[token])?;
        }
        let sampler = &mut self.left.sampler;
        Ok(if sampler.is_greedy() {
            self.likeliest
        } else {
            sampler.sample(&self.decoder.logits()?)
        })
    }
}

impl Iterator for Tokens<'_> {
    type Item = Result<u32>;

    fn next(&mut self) -> Option<Result<u32>> {
        let left = self.left.max_tokens.checked_sub(1)?;
        let token = self.pick();
        self.unfed = token.as_ref().ok().copied();
        let goes_on = self.unfed.is_some_and(|token| !self.left.end_ids.contains(&token))
            && self.decoder.position() < self.decoder.context();
        self.left.max_tokens = if goes_on { left } else { 0 };
        Some(token)
    }
}
