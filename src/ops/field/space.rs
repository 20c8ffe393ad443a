//! The fields of one size and format: making their tensors, and checking those that an op is given.

use std::{fmt, time::Duration};

use ndarray::{Array4, ArrayView4};

use super::FieldLayout;
use crate::{
    Buffer, Command, Element, Error, Format, Layout, Program, ProgramBuilder, Result, Session,
    Tensor,
    ops::{checks, formats, output::Output, resources::Resources, skeleton},
};

/// The index of each buffer of a program, its pages and their bytes.
pub type Buffers = Vec<(u32, usize, usize)>;

pub fn fit(buffers: &Buffers, resources: &Resources) -> bool {
    let sizes = buffers.iter().map(|&(_, pages, bytes)| pages.saturating_mul(bytes));
    sizes.fold(0, usize::saturating_add) <= resources.l1_bytes
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    pub layout: FieldLayout,
    pub format: Format,
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of {}", self.layout.host_shape(), self.format)
    }
}

impl Space {
    pub fn output(self) -> Output {
        let (shape, packing) = (self.layout.shape().into(), Some(self.layout.packing()));
        Output { shape, format: self.format, layout: Layout::Row, packing }
    }

    pub fn upload<T: Element>(
        self,
        session: &Session,
        name: &str,
        field: ArrayView4<'_, T>,
    ) -> Result<Tensor> {
        self.check_shape(name, field.shape())?;
        let tensor = session.tensor_in(&self.layout.pack(field)?, self.format, Layout::Row);
        let tensor = tensor.map_err(|error| checks::locate_in(error, field.into_dyn()))?;
        Ok(tensor.packed_as(self.layout.packing()))
    }

    pub fn write<T: Element>(self, tensor: &Tensor, field: ArrayView4<'_, T>) -> Result<()> {
        self.check("the tensor", tensor)?;
        self.check_shape("the array", field.shape())?;
        let written = tensor.write(&self.layout.pack(field)?);
        written.map_err(|error| checks::locate_in(error, field.into_dyn()))
    }

    pub fn download<T: Element>(self, tensor: &Tensor) -> Result<Array4<T>> {
        self.check("the operand", tensor)?;
        Ok(self.layout.unpack(tensor.read()?))
    }

    pub fn check_shape(self, name: &str, shape: &[usize]) -> Result<()> {
        let own = self.layout.host_shape();
        if shape == own {
            return Ok(());
        }
        Err(Error::shape(format!("{name} has shape {shape:?}, and this plan takes {own:?}")))
    }

    pub fn check(self, name: &str, tensor: &Tensor) -> Result<()> {
        let (shape, format, own) = (self.layout.shape(), self.format, self.layout.packing());
        if let Some(other) = tensor.packing().filter(|&packing| packing != own) {
            return Err(Error::shape(format!(
                "{name} holds {other}, and this plan takes {own}; make it with this plan's \
                 `upload` or `output`"
            )));
        }
        if (tensor.shape(), tensor.format(), tensor.layout()) == (&shape, format, Layout::Row) {
            return Ok(());
        }
        Err(Error::shape(format!(
            "{name} must be {shape:?} in rows of {format}, as `upload` and `output` make it, and \
             is {tensor:?}"
        )))
    }

    /// Checks the operands of an op that reads each part of them just before it writes that part.
    pub fn check_all(self, inputs: &[(&str, &Tensor)], output: (&str, &Tensor)) -> Result<()> {
        self.check(output.0, output.1)?;
        inputs.iter().try_for_each(|&input| {
            self.check(input.0, input.1)?;
            checks::check_in_place_or_apart(input, output)
        })
    }

    pub fn roundoff(self) -> f64 {
        formats::roundoff(self.format)
    }

    pub fn point_bytes(self) -> usize {
        formats::element_bytes(self.format)
    }

    pub fn block_bytes(self) -> usize {
        self.layout.block_points().saturating_mul(self.point_bytes())
    }

    /// Adds buffers to a program, and names the type of a point for its kernels.
    pub fn with_buffers(self, program: ProgramBuilder, buffers: &Buffers) -> ProgramBuilder {
        let buffer = |&(index, pages, bytes): &(u32, usize, usize)| {
            skeleton::buffer(pages, |pages| {
                Buffer::tiles(index, pages, self.format).page_bytes(bytes)
            })
        };
        let program = program.define("REAL_TYPE", formats::cpp_type(self.format));
        buffers.iter().map(buffer).fold(program, ProgramBuilder::buffer)
    }

    /// The numbers of blocks that an item can have, the most first.
    pub fn item_sizes(self) -> impl Iterator<Item = usize> + Clone {
        (0..=self.layout.blocks_in_row().ilog2()).rev().map(|power| 1 << power)
    }

    /// The cores of an op that has no candidates, and so many items.
    pub fn cores(resources: &Resources, given: Option<usize>, items: usize) -> Result<usize> {
        given.map_or(Ok(resources.vector_core_counts(items)[0]), |cores| {
            skeleton::check_cores(resources, cores).map(|()| cores)
        })
    }

    /// An upper bound on the time of a command of such an op.
    pub fn patience(self) -> Duration {
        skeleton::timeout(self.layout.shape().into_iter().fold(16, usize::saturating_mul))
    }

    pub fn command(self, program: &Program, command: impl Into<Command>) -> Command {
        skeleton::command(program, command, self.patience())
    }
}
