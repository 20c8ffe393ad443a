//! The subcommands that run one of the library's ops on arrays from files.

mod apply;
mod contract;
mod gemv;
mod helmholtz;
mod matmul;
mod product;
mod runner;

use std::{path::Path, thread};

use komorebi::{Error, Format, Layout, Session, Tensor};

pub use apply::apply;
pub use contract::contract;
pub use gemv::gemv;
pub use helmholtz::helmholtz;
pub use matmul::matmul;

use crate::{
    Failure, Result,
    cli::Scaling,
    failure::Blame,
    files::{self, Array, Loaded, each},
};

/// An array, and the file by which its user knows it.
#[derive(Debug)]
struct Operand<'a, A = Loaded> {
    path: &'a Path,
    array: A,
}

impl<'a> Operand<'a> {
    fn read(path: &'a Path) -> Result<Self> {
        Ok(Self { path, array: files::read(path)? })
    }

    /// Reads two files at once, or one after the other if the system refuses a thread.
    fn read_both([first, second]: [&'a Path; 2]) -> Result<[Self; 2]> {
        thread::scope(|scope| {
            let helper = thread::Builder::new().spawn_scoped(scope, || Self::read(second));
            let first = Self::read(first)?;
            let second = match helper {
                Ok(helper) => helper.join().expect("reading does not panic"),
                Err(_) => Self::read(second),
            };
            Ok([first, second?])
        })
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

    /// Takes the memory for the zeros of a sparse array, so the op should be planned first.
    fn dense(self) -> Result<Dense<'a>> {
        Ok(Dense { path: self.path, array: self.array.dense()? })
    }
}

/// An operand with all its elements.
type Dense<'a> = Operand<'a, Array>;

impl Dense<'_> {
    fn reshape(self, shape: &[usize]) -> Result<Self> {
        Ok(Self { array: self.array.reshape(shape)?, ..self })
    }

    /// Repeats a row until it has this shape. An array that has the shape stays as it is.
    fn broadcast(mut self, shape: &[usize]) -> Self {
        if self.array.shape() != shape {
            self.array = each!(&self.array, row => {
                row.broadcast(shape).expect("the row's length was checked").to_owned().into()
            });
        }
        self
    }

    fn transposed(self) -> Self {
        Self { array: self.array.transposed(), ..self }
    }

    fn upload(&self, session: &Session, format: Format, layout: Layout) -> Result<Tensor> {
        self.named(each!(&self.array, values => session.tensor_in(values, format, layout)))
    }

    /// Names the file if one of its values was refused.
    fn named<T>(&self, result: komorebi::Result<T>) -> Result<T> {
        result.map_err(|error| match error {
            Error::Unrepresentable { value, kind, .. } => Failure::new(
                Blame::Input,
                error.code(),
                format!(
                    "{} has the value {value:?}, which {kind} cannot hold; give a wider --format",
                    self.path.display()
                ),
            ),
            error => error.into(),
        })
    }
}

/// For an op that computes in f32 or f64: the format that was asked for, or else f32 if these
/// operands are all floats of up to 32 bits, and otherwise f64.
fn precision<'a>(
    asked: Option<Format>,
    operands: impl IntoIterator<Item = &'a Operand<'a>>,
) -> Format {
    let narrow = |it: &Operand<'_>| matches!(it.array.kind().format(), Format::F32 | Format::Bf16);
    asked.unwrap_or(if operands.into_iter().all(narrow) { Format::F32 } else { Format::F64 })
}

/// The C0 to which a product of this shape is added, if it counts.
fn addend<'a>(scaling: &'a Scaling, shape: &[usize]) -> Result<Option<Operand<'a>>> {
    let Some(path) = &scaling.c else {
        let refusal = Failure::usage("--beta multiplies an old C; give that with --c FILE");
        return if scaling.beta == 0.0 { Ok(None) } else { Err(refusal) };
    };
    match Operand::read(path)? {
        c if c.shape() == shape => Ok((scaling.beta != 0.0).then_some(c)),
        c => Err(Failure::shape(format!("{} and the product is {shape:?}", c.describe()))),
    }
}
