//! The subcommands that run one of the library's ops on arrays from files.

mod apply;
mod contract;
mod gemv;
mod matmul;
mod runner;

use std::path::Path;

use komorebi::Format;

pub use apply::apply;
pub use contract::contract;
pub use gemv::gemv;
pub use matmul::matmul;

use crate::{
    Failure, Result,
    cli::Scaling,
    files::{self, Array, Loaded},
};

/// An array, and the file by which its user knows it.
#[derive(Debug)]
struct Operand<'a> {
    path: &'a Path,
    array: Loaded,
}

impl<'a> Operand<'a> {
    fn read(path: &'a Path) -> Result<Self> {
        Ok(Self { path, array: files::read(path)? })
    }

    fn shape(&self) -> &[usize] {
        self.array.shape()
    }

    fn describe(&self) -> String {
        format!("{} is {:?}", self.path.display(), self.shape())
    }

    /// Names both shapes.
    fn mismatch(&self, other: &Self, problem: &str) -> Failure {
        Failure::shape(format!("{} and {}; {problem}", self.describe(), other.describe()))
    }

    /// For an op that computes in f32 or f64: the format that was asked for, or else f32 for narrow
    /// floats and f64 for all other numbers.
    fn precision(&self, asked: Option<Format>) -> Format {
        let narrow = matches!(self.array.kind().format(), Format::F32 | Format::Bf16);
        asked.unwrap_or(if narrow { Format::F32 } else { Format::F64 })
    }
}

/// The C0 to which a product of this shape is added, if it counts.
fn addend(scaling: &Scaling, shape: &[usize]) -> Result<Option<Array>> {
    let Some(path) = &scaling.c else {
        let refusal = Failure::usage("--beta multiplies an old C; give that with --c FILE");
        return if scaling.beta == 0.0 { Ok(None) } else { Err(refusal) };
    };
    match Operand::read(path)? {
        c if c.shape() == shape => (scaling.beta != 0.0).then(|| c.array.dense()).transpose(),
        c => Err(Failure::shape(format!("{} and the product is {shape:?}", c.describe()))),
    }
}
