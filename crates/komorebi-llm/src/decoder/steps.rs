//! The steps of a model, as commands of the SDK's ops.

use komorebi::{
    Command, Format, Layout, Tensor,
    ops::{Aim, ArgMax, Attention, Embedding, FusedGemv, RmsNorm, Rotary},
};

use super::{
    attention::{AttentionStep, Index},
    model::{BATCH, Layer, Model, Setup},
    placement::Placement,
};
use crate::Result;

pub struct Step {
    pub name: &'static str,
    pub layer: Option<usize>,
    pub command: Command,
}

/// The ops and the activations for one token, or for a batch.
struct Pass {
    tokens: usize,
    gemv: FusedGemv,
    rotary: Rotary,
    /// The residual stream in f32, and rounded for the gemvs.
    stream: Tensor,
    x: Tensor,
    qkv: Tensor,
    queries: Tensor,
    attended: Tensor,
    gated: Tensor,
}

/// The ops on their cores. They need no weights, so they can be refused before any are read.
pub struct Ops {
    pub placement: Placement,
    one: Pass,
    batch: Pass,
    attention: Attention,
    embedding: Embedding,
    arg_max: ArgMax,
}

impl Ops {
    pub fn new(setup: &Setup, aim: Aim) -> Result<Self> {
        let Setup { ref session, ref config, heads, context, format, cores, .. } = *setup;
        let placement = Placement::new(heads, cores, aim);
        let turn = |position: usize, pair: usize| {
            let (sin, cos) = (position as f64 * config.rotary.inverse_frequencies[pair]).sin_cos();
            [cos, sin].map(|it| it * config.rotary.scale)
        };
        let pass = |tokens, layout| -> Result<Pass> {
            let rows = |columns| session.zeros_in([tokens, columns], Format::Bf16, layout);
            let rotary =
                Rotary::new(session, (heads, context), tokens, placement.rotary.clone(), turn);
            Ok(Pass {
                tokens,
                gemv: FusedGemv::new(session, format, tokens, placement.gemv.clone())?.aim(aim),
                rotary: rotary?,
                stream: session.zeros_in([tokens, config.hidden], Format::F32, layout)?,
                x: rows(config.hidden)?,
                qkv: rows((heads.queries() + 2 * heads.kv()) * heads.width())?,
                queries: session.zeros(heads.query_shape(tokens), Format::Bf16)?,
                attended: rows(heads.queries() * heads.width())?,
                gated: rows(config.intermediate)?,
            })
        };
        Ok(Self {
            one: pass(1, Layout::ShortTile(1))?,
            batch: pass(BATCH, Layout::Tile)?,
            attention: Attention::new(session, heads, placement.attention.clone())?,
            embedding: Embedding::new(session, placement.embedding.clone())?,
            arg_max: ArgMax::new(session, placement.arg_max.clone())?,
            placement,
        })
    }
}

/// Makes the lists of steps.
pub struct Steps<'a> {
    pub setup: &'a Setup,
    pub model: &'a Model,
    pub ops: &'a Ops,
}

impl Steps<'_> {
    /// One token, from its id to the choice of the next.
    pub fn token(&self, id: Index, position: Index) -> Result<Vec<Step>> {
        let Ops { one, embedding, .. } = self.ops;
        let mut steps =
            self.layers(embedding.row(self.model.table(), id, &one.x)?, one, &position)?;
        steps.extend(self.choose()?);
        Ok(steps)
    }

    /// The tokens of [`Model::ids`], up to the end of the last layer.
    pub fn batch(&self, position: Index) -> Result<Vec<Step>> {
        let Ops { batch, embedding, .. } = self.ops;
        self.layers(
            embedding.rows(self.model.table(), &self.model.ids, &batch.x)?,
            batch,
            &position,
        )
    }

    /// The rest of the way, for one row of the batch.
    pub fn after_row(&self, row: Index) -> Result<Vec<Step>> {
        let Ops { one, batch, embedding, .. } = self.ops;
        let command = embedding.row(&batch.x, row, &one.x)?;
        Ok([Step { name: "row", layer: None, command }].into_iter().chain(self.choose()?).collect())
    }

    fn layers(&self, embed: Command, pass: &Pass, position: &Index) -> Result<Vec<Step>> {
        let Pass { tokens, gemv, rotary, stream, x, qkv, queries, attended, gated } = pass;
        let (heads, epsilon) = (self.setup.heads, self.setup.config.norm_epsilon);
        let add = |weights, input, residual| {
            gemv.apply(weights, input).residual(residual).unrounded(stream).command(x)
        };
        let mut steps = vec![Step { name: "embedding", layer: None, command: embed }];
        for (layer, Layer { weights, cache, head_gains }) in self.model.layers.iter().enumerate() {
            let rotary = match head_gains {
                Some(gains) => &rotary.with_head_norm(gains.each_ref(), epsilon)?,
                None => rotary,
            };
            let (tokens, position) = (*tokens, position.clone());
            let gate_and_up = gemv.apply(&weights.up, x).gate(&weights.gate);
            let commands = [
                ("qkv", gemv.apply(&weights.qkv, x).rms_norm(epsilon).command(qkv)?),
                ("rotary", rotary.command(qkv, position.clone(), queries, cache)?),
                (
                    "attention",
                    self.attend(AttentionStep {
                        layer,
                        tokens,
                        heads,
                        queries,
                        cache,
                        position,
                        y: attended,
                    })?,
                ),
                ("output", add(&weights.output, attended, if layer == 0 { x } else { stream })?),
                ("gate and up", gate_and_up.rms_norm(epsilon).command(gated)?),
                ("down", add(&weights.down, gated, stream)?),
            ];
            steps.extend(commands.map(|(name, command)| Step {
                name,
                layer: Some(layer),
                command,
            }));
        }
        Ok(steps)
    }

    fn attend(&self, step: AttentionStep<'_>) -> komorebi::Result<Command> {
        match self.setup.attention.as_ref().map_or(Ok(None), |own| own(&step))? {
            Some(command) => Ok(command),
            None => self.ops.attention.command(step.queries, step.cache, step.position, step.y),
        }
    }

    /// The final norm is a step of its own, because a head that is also the embedding cannot take
    /// its gains.
    fn choose(&self) -> Result<[Step; 3]> {
        let Self { setup: Setup { session, config, .. }, model, ops } = self;
        let (Pass { gemv, x, .. }, cores) = (&ops.one, ops.placement.norm.clone());
        let norm = RmsNorm::new(session, &model.final_gains, config.norm_epsilon, 1, cores)?;
        let commands = [
            ("final norm", norm.command(x, x)?),
            ("head", gemv.apply(&model.head, x).command(&model.logits)?),
            ("arg-max", ops.arg_max.command(&model.logits)?),
        ];
        Ok(commands.map(|(name, command)| Step { name, layer: None, command }))
    }
}
