//! A model on the device: tokens go in, and the next token comes out.

mod builder;
mod placement;
mod steps;
mod weights;

use std::time::Duration;

use komorebi::{
    Replay, Replayed, Scalar, Sequence, Session,
    ndarray::{Array1, Array2},
};

pub use builder::DecoderBuilder;
pub use steps::{AttentionStep, Index};

use crate::{Config, Error, Result};
use steps::{BATCH, Model, Step};

/// A model that is loaded on a session, with the KV cache of one text.
///
/// Each token is one recorded sequence, and a prompt goes 32 tokens at a time. The decoder is the
/// session's one run until it is dropped.
///
/// ```no_run
/// use komorebi_llm::{Checkpoint, Decoder};
///
/// let checkpoint = Checkpoint::open("SmolLM2-135M-Instruct")?;
/// let mut decoder = Decoder::builder(&checkpoint).load(&komorebi::Session::open()?)?;
/// let first = decoder.feed(&[504, 3575, 282, 4649, 314])?;
/// let second = decoder.feed(&[first])?;
/// # Ok::<(), komorebi_llm::Error>(())
/// ```
pub struct Decoder {
    config: Config,
    model: Model,
    /// From a token's id and position to the next token.
    token: (Replay, Scalar<u32>),
    /// All layers, for the batch at a position.
    batch: Replay,
    /// From a row of that batch to the token after it.
    after_row: (Replay, Scalar<u32>),
    context: usize,
    position: usize,
    device_time: Duration,
}

impl Decoder {
    fn record(session: &Session, config: Config, model: Model, context: usize) -> Result<Self> {
        let add = |sequence: &mut Sequence, steps: Vec<Step>| {
            for Step { name, layer, command } in steps {
                let label = layer.map_or(name.into(), |layer| format!("{name} of layer {layer}"));
                sequence.call(command).label(label);
            }
        };
        let choose = |sequence: &mut Sequence, steps| {
            let next = sequence.variable(0_u32);
            add(sequence, steps);
            sequence.result(next);
            next
        };
        let [mut token, mut batch, mut after_row] =
            ["token", "prompt", "end of prompt"].map(|name| session.record(name));

        let (id, position) = (token.input().into(), token.input().into());
        let next = choose(&mut token, model.token(id, position)?);
        let position = batch.input().into();
        add(&mut batch, model.batch(position)?);
        let row = after_row.input().into();
        let next_of_row = choose(&mut after_row, model.after_row(row)?);

        let [token, batch, after_row] = Sequence::load_together([&token, &batch, &after_row])?;
        let (token, after_row) = ((token, next), (after_row, next_of_row));
        let (position, device_time) = Default::default();
        Ok(Self { config, model, token, batch, after_row, context, position, device_time })
    }

    /// The model's sizes and settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// How many tokens it can be fed in all.
    pub fn context(&self) -> usize {
        self.context
    }

    /// How many it has been fed.
    pub fn position(&self) -> usize {
        self.position
    }

    /// The time of all feeds so far on the device's clock. On the emulator it is modelled.
    pub fn device_time(&self) -> Duration {
        self.device_time
    }

    /// Forgets the tokens from `position` on. With 0 it is ready for another text.
    pub fn truncate(&mut self, position: usize) {
        self.position = self.position.min(position);
    }

    /// Appends tokens to the text, and returns the one that is most likely to follow.
    pub fn feed(&mut self, tokens: &[u32]) -> Result<u32> {
        self.append(tokens, None)
    }

    /// Like [`feed`](Self::feed), and gives `each` the logits after every token.
    pub fn feed_with_logits(
        &mut self,
        tokens: &[u32],
        mut each: impl FnMut(&[f32]),
    ) -> Result<u32> {
        self.append(tokens, Some(&mut each))
    }

    /// The logits after the last token that was fed.
    pub fn logits(&self) -> Result<Vec<f32>> {
        let logits: Array2<f32> = self.model.logits.read()?;
        Ok(logits.into_raw_vec_and_offset().0)
    }

    /// Runs a token's steps one at a time, and gives the device's time for each kind of step. Their
    /// sum leaves out the gaps between a sequence's steps. The token is not appended, but
    /// [`logits`](Self::logits) is overwritten. A full context gives up its last token for it.
    pub fn profile_token(&mut self, token: u32) -> Result<Vec<(String, Duration)>> {
        self.config.check_tokens(&[token])?;
        self.truncate(self.context - 1);
        let mut times: Vec<(String, Duration)> = Vec::new();
        for step in self.model.token(token.into(), (self.position as u32).into())? {
            let time = duration(self.batch.loaded().call(step.command)?.elapsed());
            match times.iter_mut().find(|(name, _)| name == step.name) {
                Some((_, sum)) => *sum += time,
                None => times.push((step.name.into(), time)),
            }
        }
        Ok(times)
    }

    fn append(&mut self, tokens: &[u32], mut each: Option<EachRow<'_>>) -> Result<u32> {
        self.config.check_tokens(tokens)?;
        let end = self.position + tokens.len();
        if end > self.context {
            return Err(Error::PromptTooLong { tokens: end, context: self.context });
        }
        let mut next = 0;
        while self.position < end {
            // A batch lies within one tile of the cache.
            let (position, row) = (self.position, self.position % BATCH);
            let part =
                &tokens[tokens.len() - (end - position)..][..(end - position).min(BATCH - row)];
            if let &[token] = part {
                let ended = self.token.0.run([token, position as u32])?;
                next = self.conclude(&ended, self.token.1, &mut each)?;
            } else {
                let id = |place: usize| part.get(place.wrapping_sub(row)).copied().unwrap_or(0);
                self.model.ids.write(&Array1::from_shape_fn(BATCH, id))?;
                self.device_time += duration(self.batch.run([position as u32])?.elapsed());
                for offset in 0..part.len() {
                    if each.is_some() || position + offset + 1 == end {
                        let ended = self.after_row.0.run([(row + offset) as u32])?;
                        next = self.conclude(&ended, self.after_row.1, &mut each)?;
                    }
                }
            }
            self.position += part.len();
        }
        Ok(next)
    }

    /// Takes the result of a sequence that ends with the arg-max.
    fn conclude(
        &mut self,
        ended: &Replayed,
        next: Scalar<u32>,
        each: &mut Option<EachRow<'_>>,
    ) -> Result<u32> {
        self.device_time += duration(ended.elapsed());
        // If any logit is NaN, that one is chosen.
        let next = ended.value(next) as usize;
        let page = self.model.logits.read_pages(next / 32..next / 32 + 1)?;
        if !f32::from_le_bytes(page.as_chunks().0[next % 32]).is_finite() {
            return Err(Error::NotFinite);
        }
        if let Some(each) = each {
            each(&self.logits()?);
        }
        Ok(next as u32)
    }
}

type EachRow<'a> = &'a mut dyn FnMut(&[f32]);

/// A user's handler that has no modelled time counts as none.
fn duration(elapsed: komorebi::Elapsed) -> Duration {
    Duration::try_from_secs_f64(elapsed.microseconds() / 1e6).unwrap_or_default()
}

impl std::fmt::Debug for Decoder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = formatter.debug_struct("Decoder");
        fields.field("context", &self.context).field("position", &self.position);
        fields.finish_non_exhaustive()
    }
}
