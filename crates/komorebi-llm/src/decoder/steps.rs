//! The steps of a model, as commands of the SDK's ops.

use komorebi::{
    Argument, Command, Format, Layout, Scalar, Session, Tensor, Value,
    ops::{
        ArgMax, Attention, Embedding, FusedGemv, Heads, KvCache, RmsNorm, Rotary, Table, Weights,
    },
};

use super::{
    placement::Placement,
    weights::{LayerWeights, Loader},
};
use crate::{Config, LayerWeight, Result, Weight};

/// The tokens of a batch.
pub const BATCH: usize = 32;

/// A number that is either known, or an input of the sequence that is being recorded. It stands for
/// a handler's `uint32_t` argument.
#[derive(Clone, Debug)]
pub struct Index(Value);

impl From<u32> for Index {
    fn from(number: u32) -> Self {
        Self(number.into())
    }
}

impl From<Scalar<u32>> for Index {
    fn from(scalar: Scalar<u32>) -> Self {
        Self(scalar.into())
    }
}

impl From<Index> for Value {
    fn from(index: Index) -> Self {
        index.0
    }
}

impl Argument<u32> for Index {}

/// What one layer's attention works on, as [`Attention::command`] describes it.
#[derive(Debug)]
#[non_exhaustive]
pub struct AttentionStep<'a> {
    /// The layer's index.
    pub layer: usize,
    /// 1, or 32 for a batch.
    pub tokens: usize,
    /// The numbers and sizes of the heads.
    pub heads: Heads,
    /// The queries, after their rotation.
    pub queries: &'a Tensor,
    /// The keys and values, with those of these tokens.
    pub cache: &'a KvCache,
    /// That of the first token.
    pub position: Index,
    /// What the handler writes.
    pub y: &'a Tensor,
}

pub type OwnAttention = Box<dyn Fn(&AttentionStep<'_>) -> komorebi::Result<Option<Command>>>;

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

/// All that needs no weights.
pub struct Ops {
    heads: Heads,
    context: usize,
    placement: Placement,
    /// For one token, and for a batch.
    passes: [Pass; 2],
    attention: Attention,
    embedding: Embedding,
    arg_max: ArgMax,
}

impl Ops {
    pub fn new(
        session: &Session,
        config: &Config,
        (heads, context): (Heads, usize),
        format: Format,
        placement: Placement,
    ) -> Result<Self> {
        let turn = |position: usize, pair: usize| {
            let (sin, cos) = (position as f64 * config.rotary.inverse_frequencies[pair]).sin_cos();
            [cos, sin].map(|it| it * config.rotary.scale)
        };
        let pass = |tokens, layout| -> Result<Pass> {
            let rows = |columns| session.zeros_in([tokens, columns], Format::Bf16, layout);
            let gemv = FusedGemv::new(session, format, tokens, placement.gemv.clone())?;
            Ok(Pass {
                tokens,
                gemv: gemv.aim(placement.aim),
                rotary: Rotary::new(
                    session,
                    (heads, context),
                    tokens,
                    placement.rotary.clone(),
                    turn,
                )?,
                stream: session.zeros_in([tokens, config.hidden], Format::F32, layout)?,
                x: rows(config.hidden)?,
                qkv: rows((heads.queries() + 2 * heads.kv()) * heads.width())?,
                queries: session.zeros(heads.query_shape(tokens), Format::Bf16)?,
                attended: rows(heads.queries() * heads.width())?,
                gated: rows(config.intermediate)?,
            })
        };
        Ok(Self {
            heads,
            context,
            passes: [pass(1, Layout::ShortTile(1))?, pass(BATCH, Layout::Tile)?],
            attention: Attention::new(session, heads, placement.attention.clone())?,
            embedding: Embedding::new(session, placement.embedding.clone())?,
            arg_max: ArgMax::new(session, placement.arg_max.clone())?,
            placement,
        })
    }
}

struct Layer {
    weights: LayerWeights,
    cache: KvCache,
    /// For each pass, with this layer's norms of the heads.
    rotary: [Rotary; 2],
}

pub struct Model {
    ops: Ops,
    own_attention: Option<OwnAttention>,
    epsilon: f32,
    /// A table of its own, if the head is not that too.
    table: Option<Tensor>,
    layers: Vec<Layer>,
    final_norm: RmsNorm,
    head: Weights,
    /// The tokens of a batch, each at its position modulo 32.
    pub ids: Tensor,
    pub logits: Tensor,
}

impl Model {
    pub fn load(
        session: &Session,
        mut loader: Loader<'_>,
        ops: Ops,
        own_attention: Option<OwnAttention>,
    ) -> Result<Self> {
        let Config { layers, vocabulary, norm_epsilon: epsilon, head_norm, .. } = *loader.config();
        let layer = |index| -> Result<Layer> {
            let mut rotary = ops.passes.each_ref().map(|pass| pass.rotary.clone());
            for rotary in rotary.iter_mut().filter(|_| head_norm) {
                let gains = |weight| loader.vector(Weight::Layer(index, weight));
                let gains = [gains(LayerWeight::QueryNorm)?, gains(LayerWeight::KeyNorm)?];
                *rotary = rotary.with_head_norm(gains.each_ref(), epsilon)?;
            }
            let cache = KvCache::new(session, ops.heads, ops.context)?;
            Ok(Layer { weights: loader.layer(index)?, cache, rotary })
        };
        let layers = (0..layers).map(layer).collect::<Result<_>>()?;
        let gains = loader.vector(Weight::FinalNorm)?;
        Ok(Self {
            layers,
            table: loader.embedding()?,
            final_norm: RmsNorm::new(session, &gains, epsilon, 1, ops.placement.norm.clone())?,
            head: loader.head()?,
            ids: session.zeros_in([BATCH], Format::U32, Layout::Row)?,
            logits: session.zeros_in([1, vocabulary], Format::F32, Layout::ShortTile(1))?,
            ops,
            own_attention,
            epsilon,
        })
    }

    /// One token, from its id to the choice of the next.
    pub fn token(&self, id: Index, position: Index) -> Result<Vec<Step>> {
        let embed = self.ops.embedding.row(self.table(), id, &self.ops.passes[0].x)?;
        let mut steps = self.through_layers(embed, 0, &position)?;
        steps.extend(self.choose()?);
        Ok(steps)
    }

    /// The tokens of [`ids`](Self::ids), up to the end of the last layer.
    pub fn batch(&self, position: Index) -> Result<Vec<Step>> {
        let embed = self.ops.embedding.rows(self.table(), &self.ids, &self.ops.passes[1].x)?;
        self.through_layers(embed, 1, &position)
    }

    /// The rest of the way, for one row of the batch.
    pub fn after_row(&self, row: Index) -> Result<Vec<Step>> {
        let [one, batch] = &self.ops.passes;
        let command = self.ops.embedding.row(&batch.x, row, &one.x)?;
        Ok([Step { name: "row", layer: None, command }].into_iter().chain(self.choose()?).collect())
    }

    fn table(&self) -> Table<'_> {
        self.table.as_ref().map_or(Table::Weights(&self.head), Table::Tensor)
    }

    fn through_layers(&self, embed: Command, pass: usize, position: &Index) -> Result<Vec<Step>> {
        let Pass { gemv, stream, x, qkv, queries, attended, gated, tokens, .. } =
            &self.ops.passes[pass];
        let mut steps = vec![Step { name: "embedding", layer: None, command: embed }];
        for (layer, Layer { weights, cache, rotary }) in self.layers.iter().enumerate() {
            let (heads, tokens, position) = (self.ops.heads, *tokens, position.clone());
            let attention =
                AttentionStep { layer, tokens, heads, queries, cache, position, y: attended };
            let gate_and_up = gemv.apply(&weights.up, x).gate(&weights.gate);
            let add = |weights, input, residual| {
                gemv.apply(weights, input).residual(residual).unrounded(stream).command(x)
            };
            let commands = [
                ("qkv", gemv.apply(&weights.qkv, x).rms_norm(self.epsilon).command(qkv)?),
                ("rotary", rotary[pass].command(qkv, attention.position.clone(), queries, cache)?),
                ("attention", self.attend(attention)?),
                ("output", add(&weights.output, attended, if layer == 0 { x } else { stream })?),
                ("gate and up", gate_and_up.rms_norm(self.epsilon).command(gated)?),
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
        match self.own_attention.as_ref().map_or(Ok(None), |own| own(&step))? {
            Some(command) => Ok(command),
            None => self.ops.attention.command(step.queries, step.cache, step.position, step.y),
        }
    }

    /// The final norm is a step of its own, because a head that is also the embedding cannot take
    /// its gains.
    fn choose(&self) -> Result<[Step; 3]> {
        let Pass { gemv, x, .. } = &self.ops.passes[0];
        let commands = [
            ("final norm", self.final_norm.command(x, x)?),
            ("head", gemv.apply(&self.head, x).command(&self.logits)?),
            ("arg-max", self.ops.arg_max.command(&self.logits)?),
        ];
        Ok(commands.map(|(name, command)| Step { name, layer: None, command }))
    }
}
