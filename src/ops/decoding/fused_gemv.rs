//! A gemv with the steps that come before and after it in a decoder.

use std::{num::NonZero, ops::Range, thread};

use komorebi_tile::TILE;

use super::program::{self, Buffers, Height, REGISTERS, in_last_tile, tiles};
use crate::{
    Command, Error, Format, Program, Result, Session, Tensor,
    ops::{
        Aim, Weights,
        checks::{check_apart, check_in_place_or_apart, check_operand},
        resources::{PerProcessor, Resources},
    },
};

mod kernel {
    crate::handlers!("device-kernels/ops/fused-gemv/handlers.h");
}

/// How a command's weights are shared out and read.
#[derive(Clone, Copy, Debug)]
struct Reading {
    /// A core is added for so many tiles of weights.
    tiles_per_core: usize,
    most_cores: usize,
    /// The cores should be a multiple of this.
    core_multiple: usize,
    /// The tiles that are read before one barrier.
    step_tiles: usize,
    /// The writer reads one in so many steps.
    writer_period: u32,
}

const CARD: Reading = Reading {
    tiles_per_core: 16,
    most_cores: 64,
    core_multiple: 1,
    step_tiles: 16,
    writer_period: 3,
};
/// A step has no limit of its own, and the writer does not help.
const HOST: Reading = Reading {
    tiles_per_core: 100,
    most_cores: usize::MAX,
    core_multiple: 1,
    step_tiles: usize::MAX,
    writer_period: u32::MAX,
};
/// Unmeasured.
const GPU: Reading = Reading { tiles_per_core: 8, most_cores: usize::MAX, ..CARD };

impl Reading {
    /// Up to `most` cores. Those that have whole strips, or even parts of one, make fewer reads.
    fn cores(self, most: usize, strips: usize) -> usize {
        let multiple = self.core_multiple.min(most);
        let counts = (most.div_ceil(2)..=most).filter(|cores| cores.is_multiple_of(multiple));
        let even = |&cores: &usize| strips.is_multiple_of(cores) || cores.is_multiple_of(strips);
        counts.rev().find(even).unwrap_or(if multiple > 1 { multiple } else { most })
    }
}

/// A gemv of up to 32 tokens that can also normalise its input, gate its output and add a residual:
///
/// Y = residual + silu(norm(X) G<sup>T</sup>) * (norm(X) W<sup>T</sup>)
///
/// One program serves [`Weights`] of every shape in one format. Sums and all that follows them are
/// in f32, and the result is rounded once. Its bits do not depend on the cores.
///
/// ```
/// use komorebi::{Format, Session, ndarray::{Array2, array}, ops::{FusedGemv, Weights}};
///
/// let session = Session::open()?;
/// let gemv = FusedGemv::new(&session, Format::Bf16, 2, 0..4)?;
/// let weights = Weights::pack(&session, &array![[1.0, 0.0], [1.0, 2.0]], Format::Bf16)?;
/// let x = session.tensor(&array![[4.0, 4.0], [-8.0, 8.0]], Format::Bf16)?;
/// let y = session.tensor(&array![[10.0, 20.0], [30.0, 40.0]], Format::Bf16)?;
///
/// let command = gemv.apply(&weights, &x).rms_norm(0.0).residual(&y).command(&y)?;
/// session.load(gemv.program())?.call(command)?;
/// assert_eq!(y.read::<f32, _>()?, array![[11.0, 23.0], [29.0, 41.0]]);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct FusedGemv {
    program: Program,
    resources: Resources,
    format: Format,
    height: Height,
    aim: Aim,
    items: Items,
}

/// The pages of an item of its buffers.
#[derive(Clone, Copy, Debug)]
struct Items {
    piece: usize,
    step: usize,
    block: usize,
}

/// One use of a [`FusedGemv`], which says what is fused into it.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Fusion<'a> {
    gemv: &'a FusedGemv,
    weights: &'a Weights,
    x: &'a Tensor,
    epsilon: Option<f32>,
    gate: Option<&'a Weights>,
    residual: Option<&'a Tensor>,
    unrounded: Option<&'a Tensor>,
}

impl FusedGemv {
    /// Makes the program for weights of bf16, bfp8 or bfp4. With `tokens` 1 it takes one token in
    /// `Layout::ShortTile(1)`, and with more it takes up to 32 in `Layout::Tile`.
    pub fn new(
        session: &Session,
        format: Format,
        tokens: usize,
        cores: Range<usize>,
    ) -> Result<Self> {
        if ![Format::Bf16, Format::Bfp8, Format::Bfp4].contains(&format) {
            return Err(Error::shape(format!(
                "a fused gemv's weights are bf16, bfp8 or bfp4, not {format}"
            )));
        }
        let (height, whole) = (Height::of(tokens)?, Height(TILE as u32));
        let buffers = |&Items { piece, step, block }: &Items| {
            Buffers::with_norm(height)
                .bf16(kernel::X, 2 * piece, height)
                .tiles(kernel::WEIGHTS, 2 * step, format, whole)
                .tiles(kernel::WRITER_WEIGHTS, step, format, whole)
                .exact(kernel::BIAS, 2 * block, height)
                .bf16(kernel::RESIDUAL, block, height)
                .exact(kernel::WIDE_RESIDUAL, block, height)
                .exact(kernel::SUMS, 2 * block, height)
                .bf16(kernel::Y, block, height)
                .tiles(kernel::WIDE_Y, block, Format::F32, height)
        };
        let sizes = [
            [48, 192, REGISTERS],
            [48, 144, REGISTERS],
            [48, 72, REGISTERS],
            [16, 24, 4],
            [8, 8, 4],
            [8, 8, 1],
        ];
        let sizes = sizes.map(|[piece, step, block]| match tokens {
            1 => Items { piece: 256, step, block: REGISTERS },
            _ => Items { piece, step, block },
        });
        let resources = Resources::of(session).on(cores.len());
        let (program, items) =
            program::first_that_fits(session, ("fused-gemv", cores), sizes, buffers)?;
        Ok(Self { program, resources, format, height, aim: Aim::Wall, items })
    }

    /// Whose time its commands save. That matters only on the emulator, where the default,
    /// [`Aim::Wall`], takes few cores and long reads. [`Aim::Device`] reads as on a card.
    pub fn aim(self, aim: Aim) -> Self {
        Self { aim, ..self }
    }

    /// Its program.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Starts a command for X W<sup>T</sup>, plus the weights' bias if they have one. X is
    /// `[tokens, k]` of bf16.
    pub fn apply<'a>(&'a self, weights: &'a Weights, x: &'a Tensor) -> Fusion<'a> {
        Fusion {
            gemv: self,
            weights,
            x,
            epsilon: None,
            gate: None,
            residual: None,
            unrounded: None,
        }
    }

    fn reading(&self) -> Reading {
        // The bits do not depend on the cores, so their number can follow the host's.
        let threads = thread::available_parallelism().map_or(1, NonZero::get);
        let host = match self.aim {
            Aim::Wall => Reading { most_cores: 2 * threads, core_multiple: threads, ..HOST },
            _ => CARD,
        };
        self.resources.tuning(PerProcessor { tensix: CARD, host, gpu: GPU })
    }
}

impl<'a> Fusion<'a> {
    /// Divides each token of X by the root of its mean square plus `epsilon`. A norm's gains belong
    /// in the weights: multiply each column of W by its gain before you pack it.
    pub fn rms_norm(self, epsilon: f32) -> Self {
        Self { epsilon: Some(epsilon), ..self }
    }

    /// Multiplies the result by the SiLU of a second one, from these weights of the same kind.
    pub fn gate(self, gate: &'a Weights) -> Self {
        Self { gate: Some(gate), ..self }
    }

    /// Adds a tensor of bf16 or f32 last of all. It may be an output too.
    pub fn residual(self, residual: &'a Tensor) -> Self {
        Self { residual: Some(residual), ..self }
    }

    /// Also writes the result to a tensor of f32, beside a Y of bf16. A residual stream needs both: it
    /// loses too much if each layer rounds it, and the next gemv takes bf16.
    pub fn unrounded(self, tensor: &'a Tensor) -> Self {
        Self { unrounded: Some(tensor), ..self }
    }

    /// The command that writes Y, which is `[tokens, n]` of bf16 or f32.
    pub fn command(self, y: &Tensor) -> Result<Command> {
        let Self { gemv, weights, x, epsilon, gate, residual, unrounded } = self;
        self.check(y)?;
        let ([n, k], reading) = (weights.shape(), gemv.reading());
        let work = tiles(n) as usize * tiles(k) as usize * (1 + usize::from(gate.is_some()));
        let most = reading.most_cores.min(gemv.resources.cores).min(tiles(n) as usize);
        let strips = (tiles(n) as usize).div_ceil(weights.strip());
        let cores = reading.cores(most.min((work / reading.tiles_per_core).max(2)), strips);
        let arguments = kernel::FusedGemv {
            x,
            weights: weights.packed(),
            bias: weights.bias.as_ref().unwrap_or(x),
            gate: gate.map_or(x, Weights::packed),
            gate_bias: gate.and_then(|gate| gate.bias.as_ref()).unwrap_or(x),
            residual: residual.unwrap_or(x),
            y,
            wide_y: unrounded.unwrap_or(y),
            inverse_k: 1.0 / k as f32,
            epsilon: program::check_epsilon(epsilon.unwrap_or(0.0))?,
            k: tiles(k),
            n: tiles(n),
            last_k: in_last_tile(k),
            height: gemv.height.0,
            strip: weights.strip() as u32,
            piece_pages: gemv.items.piece as u32,
            block_pages: gemv.items.block as u32,
            step_pages: gemv.items.step as u32,
            step_tiles: reading.step_tiles.min(gemv.items.step) as u32,
            writer_period: reading.writer_period,
            norms: epsilon.is_some(),
            gates: gate.is_some(),
            adds_bias: weights.bias.is_some(),
            adds_residual: residual.is_some(),
            wide_residual: residual.is_some_and(|residual| residual.format() == Format::F32),
            writes_y: y.format() == Format::Bf16,
            writes_wide_y: y.format() == Format::F32 || unrounded.is_some(),
        };
        Ok(program::command(&gemv.program, arguments).cores(0..cores))
    }

    fn check(&self, y: &Tensor) -> Result<()> {
        let Self { gemv: FusedGemv { format, height, .. }, weights, x, .. } = *self;
        let ([n, k], kind) = (weights.shape(), weights.kind());
        if weights.format() != *format || n == 0 || k == 0 {
            return Err(Error::shape(format!(
                "this fused gemv takes weights of {format} that are not empty, and these are {kind}"
            )));
        } else if let Some(gate) = self.gate.map(Weights::kind).filter(|gate| *gate != kind) {
            return Err(Error::shape(format!("the gate must be {kind} too, and is {gate}")));
        }
        let shape = [height.check("X", x, k, Format::Bf16)?, n];
        let either = |tensor: &Tensor| {
            if tensor.format() == Format::F32 { Format::F32 } else { Format::Bf16 }
        };
        let outputs = match self.unrounded {
            Some(wide) => vec![("Y", y, Format::Bf16), ("the unrounded Y", wide, Format::F32)],
            None => vec![("Y", y, either(y))],
        };
        for (name, output, format) in outputs {
            check_operand(name, output, &shape, format, height.layout())?;
            check_apart(output, &[x], "Y would be overwritten while it is read as X")?;
            if let Some(residual) = self.residual {
                check_operand("the residual", residual, &shape, either(residual), height.layout())?;
                check_in_place_or_apart(("the residual", residual), (name, output))?;
            }
        }
        Ok(())
    }
}
