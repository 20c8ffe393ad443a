//! A model on the device: tokens go in, and the next token comes out.

mod attention;
mod builder;
mod loaded;
mod model;
mod placement;
mod steps;
mod weights;

use std::{fmt, time::Duration};

use komorebi::{
    Elapsed, Replay, Scalar,
    ndarray::{Array1, Array2},
    ops::Aim,
};

pub use attention::{AttentionStep, Index};
pub use builder::DecoderBuilder;

use crate::{Config, Error, Result};
use loaded::Loaded;
use model::{BATCH, Model, Setup};
use steps::{Ops, Steps};

type EachRow<'a> = &'a mut dyn FnMut(&[f32]);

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
    setup: Setup,
    model: Model,
    /// How tokens are fed. Timing one may load the model in another way meanwhile.
    aim: Aim,
    loaded: Option<Loaded>,
    position: usize,
    device_time: Duration,
}

impl Decoder {
    /// The model's sizes and settings.
    pub fn config(&self) -> &Config {
        &self.setup.config
    }

    /// How many tokens it can be fed in all.
    pub fn context(&self) -> usize {
        self.setup.context
    }

    /// How many it has been fed.
    pub fn position(&self) -> usize {
        self.position
    }

    /// The time of all feeds so far on the device's clock. The emulator models that only with
    /// [`Aim::Device`]; without it, see [`time_token`](Self::time_token).
    pub fn device_time(&self) -> Option<Duration> {
        (self.aim == Aim::Device).then_some(self.device_time)
    }

    /// Forgets the tokens from `position` on. With 0 it is ready for another text, unless
    /// [`Error::NotFinite`] has left NaNs in its cache.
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

    /// The logits after the last token that was fed or timed.
    pub fn logits(&self) -> Result<Vec<f32>> {
        let logits: Array2<f32> = self.model.logits.read()?;
        Ok(logits.into_raw_vec_and_offset().0)
    }

    /// The device's time for a token at the next position, which it does not append. The emulator
    /// runs it as on a card, whatever the decoder's aim.
    pub fn time_token(&mut self, token: u32) -> Result<Duration> {
        self.check_room(&[token])?;
        let position = self.position as u32;
        Ok(duration(self.load(Aim::Device)?.token.0.run([token, position])?.elapsed()))
    }

    /// Like [`time_token`](Self::time_token), but runs the steps one at a time, and gives the time for
    /// each kind of step. Their sum leaves out the gaps between a sequence's steps.
    pub fn profile_token(&mut self, token: u32) -> Result<Vec<(String, Duration)>> {
        self.check_room(&[token])?;
        self.load(Aim::Device)?;
        let Self { setup, model, loaded, position, .. } = &*self;
        let Loaded { ops, batch, .. } = loaded.as_ref().expect("it has just been loaded");
        let mut times: Vec<(String, Duration)> = Vec::new();
        for step in (Steps { setup, model, ops }).token(token.into(), (*position as u32).into())? {
            let time = duration(batch.loaded().call(step.command)?.elapsed());
            match times.iter_mut().find(|(name, _)| name == step.name) {
                Some((_, sum)) => *sum += time,
                None => times.push((step.name.into(), time)),
            }
        }
        Ok(times)
    }

    fn load(&mut self, aim: Aim) -> Result<&Loaded> {
        // A session has one run, so the other must end first.
        let loaded = match self.loaded.take().filter(|loaded| loaded.ops.placement.aim == aim) {
            Some(loaded) => loaded,
            None => Loaded::new(&self.setup, &self.model, Ops::new(&self.setup, aim)?)?,
        };
        Ok(self.loaded.insert(loaded))
    }

    fn check_room(&self, tokens: &[u32]) -> Result<()> {
        self.config().check_tokens(tokens)?;
        let (tokens, context) = (self.position + tokens.len(), self.context());
        if tokens > context { Err(Error::PromptTooLong { tokens, context }) } else { Ok(()) }
    }

    fn append(&mut self, mut tokens: &[u32], mut each: Option<EachRow<'_>>) -> Result<u32> {
        self.check_room(tokens)?;
        let Loaded { token, batch, after_row, .. } = self.load(self.aim)?;
        let (token, batch, after_row) = (token.clone(), batch.clone(), after_row.clone());
        let mut next = 0;
        while !tokens.is_empty() {
            // A batch lies within one tile of the cache.
            let (position, first_row) = (self.position as u32, self.position % BATCH);
            let part;
            (part, tokens) = tokens.split_at(tokens.len().min(BATCH - first_row));
            if let &[id] = part {
                next = self.choose(&token, vec![id, position], &mut each)?;
            } else {
                // The other rows reach the cache too, and must be as finite as these.
                let id =
                    |row: usize| part.get(row.wrapping_sub(first_row)).copied().unwrap_or(part[0]);
                self.model.ids.write(&Array1::from_shape_fn(BATCH, id))?;
                self.device_time += duration(batch.run([position])?.elapsed());
                let wanted = if each.is_some() { part.len() } else { tokens.is_empty().into() };
                for row in (first_row..).take(part.len()).skip(part.len() - wanted) {
                    next = self.choose(&after_row, vec![row as u32], &mut each)?;
                }
            }
            self.position += part.len();
        }
        Ok(next)
    }

    /// Runs a sequence that ends with the arg-max.
    fn choose(
        &mut self,
        (replay, next): &(Replay, Scalar<u32>),
        inputs: Vec<u32>,
        each: &mut Option<EachRow<'_>>,
    ) -> Result<u32> {
        let ended = replay.run(inputs)?;
        self.device_time += duration(ended.elapsed());
        // If any logit is NaN, that one is chosen.
        let next = ended.value(*next) as usize;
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

/// A time that is unknown counts as none.
fn duration(elapsed: Elapsed) -> Duration {
    Duration::try_from_secs_f64(elapsed.microseconds() / 1e6).unwrap_or_default()
}

impl fmt::Debug for Decoder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Decoder");
        fields.field("context", &self.context()).field("position", &self.position);
        fields.finish_non_exhaustive()
    }
}
