//! Rotary position embedding, and appending to the cache.

use std::ops::Range;

use ndarray::{Array1, Array2, AsArray, Ix1};

use super::{
    cache::{Heads, KvCache},
    program::{self, Buffers, Height, tiles},
};
use crate::{
    Argument, Command, Error, Format, Layout, Program, Result, Session, Tensor,
    ops::checks::{check_apart, check_operand},
};

mod kernel {
    crate::handlers!("device-kernels/ops/rotary/handlers.h");
}

/// Rotary position embedding. It takes the heads of Q, K and V side by side, as one gemv makes them,
/// and turns each pair of elements `i` and `i + dim / 2` of Q and K by its angle. Q goes to a tensor
/// for [`Attention`](super::Attention), and K and V go into the cache.
///
/// **In a batch, the token at position p is in row p % 32.** So a batch lies within one tile of the
/// cache, and the rows before its first token are ignored.
///
/// [`Attention`](super::Attention) has an example.
#[derive(Clone, Debug)]
pub struct Rotary {
    session: Session,
    program: Program,
    heads: Heads,
    height: Height,
    angles: Tensor,
    norm: Option<(Tensor, f32)>,
}

impl Rotary {
    /// Makes the program, and a table in bf16 for so many positions. `turn(position, pair)` gives the
    /// cosine and the sine. `tokens` is as for [`FusedGemv::new`](super::FusedGemv::new).
    pub fn new(
        session: &Session,
        (heads, positions): (Heads, usize),
        tokens: usize,
        cores: Range<usize>,
        turn: impl Fn(usize, usize) -> [f64; 2],
    ) -> Result<Self> {
        let (height, width) = (Height::of(tokens)?, tiles(heads.width()) as usize);
        let buffers = |&items: &usize| {
            let of_heads = [kernel::HEAD, kernel::GAINS, kernel::VALUE_HEAD, kernel::ROTATED];
            let own = Buffers::with_norm(height).bf16(kernel::ANGLES, width / 2 * 3, height);
            let own = own.bf16(kernel::NORMED, width, height);
            of_heads.into_iter().fold(own, |all, index| all.bf16(index, items * width, height))
        };
        let (program, _) =
            program::first_that_fits(session, ("rotary", cores), [4, 2, 1], buffers)?;

        let (half, positions) = (heads.width() / 2, KvCache::round_up(positions));
        let angles = session.zeros_in([positions, 3 * half], Format::Bf16, height.layout())?;
        let mut table = Array2::zeros((positions, 3 * half));
        for (position, mut row) in table.outer_iter_mut().enumerate() {
            for pair in 0..heads.dim() / 2 {
                let [cos, sin] = turn(position, pair).map(|it| it as f32);
                (row[pair], row[half + pair], row[2 * half + pair]) = (cos, sin, -sin);
            }
        }
        angles.write(&table)?;
        Ok(Self { session: session.clone(), program, heads, height, angles, norm: None })
    }

    /// The same op and program, which first applies an RMS norm to each head of Q and of K. Each of
    /// the two has a gain for each element of a head.
    pub fn with_head_norm<'a>(
        &self,
        gains: [impl AsArray<'a, f32, Ix1>; 2],
        epsilon: f32,
    ) -> Result<Self> {
        let (heads, mut row) = (self.heads, Array1::zeros(2 * self.heads.width()));
        for (which, gains) in gains.map(Into::into).into_iter().enumerate() {
            if gains.len() != heads.dim() {
                let (given, dim) = (gains.len(), heads.dim());
                return Err(Error::shape(format!("a head's norm has {dim} gains, not {given}")));
            }
            for (element, &gain) in gains.iter().enumerate() {
                row[which * heads.width() + heads.column(element)] = gain;
            }
        }
        let gains = self.height.repeated(&self.session, row.view())?;
        Ok(Self { norm: Some((gains, program::check_epsilon(epsilon)?)), ..self.clone() })
    }

    /// Its program.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The command for tokens from `position` on. `qkv` is `[rows, (queries + 2 kv) * width]`, where a
    /// batch has `position % 32` rows before its tokens. `queries` has the
    /// [query shape](Heads::query_shape) for those rows. A position past the table, the cache or the
    /// batch's rows ends the run with `Error::GaveUp`.
    pub fn command(
        &self,
        qkv: &Tensor,
        position: impl Argument<u32>,
        queries: &Tensor,
        cache: &KvCache,
    ) -> Result<Command> {
        let (heads, height) = (self.heads, self.height);
        let columns = (heads.queries() + 2 * heads.kv()) * heads.width();
        let tokens = height.check("[Q K V]", qkv, columns, Format::Bf16)?;
        if height != Height::of(tokens)? {
            return Err(Error::shape("this op is for a batch; make another for one token"));
        }
        check_operand("Q", queries, &heads.query_shape(tokens), Format::Bf16, Layout::Tile)?;
        check_apart(queries, &[qkv], "Q would be overwritten while it is read")?;
        cache.check(heads)?;
        let arguments = kernel::Rotary {
            qkv,
            angles: &self.angles,
            gains: self.norm.as_ref().map_or(qkv, |(gains, _)| gains),
            queries,
            keys: cache.keys(),
            values: cache.values(),
            inverse_length: 1.0 / heads.dim() as f32,
            epsilon: self.norm.as_ref().map_or(0.0, |&(_, epsilon)| epsilon),
            position,
            positions: self.angles.shape()[0].min(cache.positions()) as u32,
            tokens: tokens as u32,
            height: height.0,
            heads: heads.queries() as u32,
            kv_heads: heads.kv() as u32,
            width: tiles(heads.width()),
            norms: self.norm.is_some(),
        };
        Ok(program::command(&self.program, arguments))
    }
}
