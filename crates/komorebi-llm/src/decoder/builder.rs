//! A decoder's settings, and the checks that come before any weight is read.

use std::time::Duration;

use komorebi::{
    Command, Format, Session, Target,
    ops::{Aim, Heads},
};

use super::{
    Decoder,
    attention::{AttentionStep, OwnAttention},
    loaded::Loaded,
    model::{Model, Setup},
    steps::Ops,
    weights::{Loader, Progress},
};
use crate::{Config, Error, Result, WeightSource};

/// The context, unless the model's is shorter.
const DEFAULT_CONTEXT: usize = 2048;

/// The settings of a [`Decoder`].
#[must_use]
pub struct DecoderBuilder<'a> {
    source: &'a dyn WeightSource,
    format: Format,
    context: Option<usize>,
    cores: Option<usize>,
    aim: Aim,
    progress: Progress<'a>,
    attention: Option<OwnAttention>,
}

impl Decoder {
    /// Starts to load a model.
    pub fn builder(source: &dyn WeightSource) -> DecoderBuilder<'_> {
        DecoderBuilder {
            source,
            format: Format::Bf16,
            context: None,
            cores: None,
            aim: Aim::Wall,
            progress: Box::new(|_, _| ()),
            attention: None,
        }
    }
}

impl<'a> DecoderBuilder<'a> {
    /// The format of the matrices: bf16, which is the default, bfp8 or bfp4. The embedding, the
    /// activations and the cache are always bf16.
    pub fn format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// How many tokens the cache has room for. The default is 2,048, or the model's limit if that is
    /// less.
    pub fn context(self, positions: usize) -> Self {
        Self { context: Some(positions), ..self }
    }

    /// The most cores that it may use. The default is all.
    pub fn cores(self, cores: usize) -> Self {
        Self { cores: Some(cores), ..self }
    }

    /// How it runs on the emulator. The default, [`Aim::Wall`], is the quickest: on few cores, and
    /// [untimed](komorebi::Load::untimed). [`Aim::Device`] runs every token as on a card, with modelled
    /// times.
    pub fn aim(self, aim: Aim) -> Self {
        Self { aim, ..self }
    }

    /// Is told how many bytes of weights are on the device, and how many there will be.
    pub fn on_progress(self, progress: impl FnMut(u64, u64) + 'a) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Puts a handler of your own in the place of attention. `command` is called for each layer, once
    /// for a batch and once for a token. Its command names its [program](Command::program). Where it
    /// gives `None`, the SDK's op runs. The example `own_attention` shows it. The emulator also
    /// runs your handler for two tokens at position 0 while it loads.
    pub fn attention(
        self,
        command: impl Fn(&AttentionStep<'_>) -> komorebi::Result<Option<Command>> + 'static,
    ) -> Self {
        Self { attention: Some(Box::new(command)), ..self }
    }

    /// Reads the weights, and loads the programs.
    ///
    /// # Errors
    /// A context, a number of cores or a model that does not suit the target is refused before any
    /// weight is read.
    pub fn load(self, session: &Session) -> Result<Decoder> {
        let config = self.source.config();
        let context = check_context(config, self.context)?;
        let cores = self.cores.unwrap_or(session.cores());
        if !(1..=session.cores()).contains(&cores) {
            let (value, problem) = (cores.to_string(), format!("give 1 to {}", session.cores()));
            return Err(Error::Setting { name: "the number of cores", value, problem });
        }
        if ![Format::Bf16, Format::Bfp8, Format::Bfp4].contains(&self.format) {
            let what = format!("a model in {}", self.format);
            return Err(Error::unsupported(what, "use bf16, bfp8 or bfp4"));
        }
        let heads = Heads::new(config.heads, config.kv_heads, config.head_dim)?;
        let loader = Loader::new(session, self.source, heads, self.format, self.progress);
        let (needed, available) = (loader.bytes_with_cache(context), session.dram_bytes());
        if needed > available {
            return Err(Error::TooLarge { needed, available });
        }
        let aim = if session.target() == Target::Emulator { self.aim } else { Aim::Device };
        let setup = Setup {
            session: session.clone(),
            config: config.clone(),
            heads,
            context,
            format: self.format,
            cores,
            attention: self.attention,
        };
        let ops = Ops::new(&setup, aim)?;
        let model = Model::load(&setup, loader)?;
        let loaded = Loaded::new(&setup, &model, ops)?;
        // The emulator maps the weights in a first pass over them, and moves them to huge pages in a
        // second. That belongs to loading. The first real token overwrites what these leave.
        for _ in 0..if aim == Aim::Wall { 2 } else { 0 } {
            loaded.token.0.run([0_u32, 0])?;
        }
        let loaded = Some(loaded);
        Ok(Decoder { setup, model, aim, loaded, position: 0, device_time: Duration::ZERO })
    }
}

fn check_context(config: &Config, given: Option<usize>) -> Result<usize> {
    let most = config.max_positions.min(config.window.unwrap_or(usize::MAX));
    let context = given.unwrap_or(most.min(DEFAULT_CONTEXT));
    match config.window {
        _ if (1..=most).contains(&context) => Ok(context),
        Some(window) if (1..=config.max_positions).contains(&context) => Err(Error::unsupported(
            format!("a context of {context} positions with a `sliding_window` of {window}"),
            "keep the prompt and the new tokens within that window",
        )),
        _ => Err(Error::Setting {
            name: "the context",
            value: context.to_string(),
            problem: format!("this model takes 1 to {most} positions"),
        }),
    }
}
