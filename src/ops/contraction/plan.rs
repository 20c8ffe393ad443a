//! The public type of a contraction.

use ndarray::{Array1, Array2, Array4, AsArray, Ix2, Ix4};

use super::{blocks::Blocks, problem::Problem};
use crate::{
    Command, Element, Error, Format, Layout, Result, Session, Tensor,
    ops::{Plan, checks, formats, skeleton::Planned},
};

/// A plan for V = D U along an axis of each element, in true f32 or f64. D is LX x LX, and U is
/// `[elements, LX, LX, LX]`, indexed `[e, k, j, i]`. Axis 0 is i:
/// `V[e, k, j, i]` is the sum over l of `D[i, l] U[e, k, j, l]`.
///
/// On the device, U and V are packed as [`upload`](Self::upload) does it. The op needs
/// [`Capability::Vectors`](crate::Capability::Vectors).
///
/// ```
/// use komorebi::{Session, ndarray::{Array4, array}, ops::Contraction};
///
/// let slope = Contraction::builder(&array![[-1.0, 1.0], [-1.0, 1.0]], 5).plan(&Session::open()?)?;
/// let u = Array4::from_shape_fn([5, 2, 2, 2], |(_, k, j, i)| (i + 10 * j + 100 * k) as f64);
/// let along_j: Array4<f64> = slope.download(&slope.run(&slope.upload(&u)?, 1)?)?;
/// assert!(along_j.iter().all(|&value| value == 10.0));
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Contraction {
    pub(super) planned: Planned<Problem>,
    table: Tensor,
}

/// The matrix and the settings of a [`Contraction`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ContractionBuilder {
    d: Array2<f64>,
    elements: usize,
    format: Format,
    cores: Option<usize>,
}

impl ContractionBuilder {
    /// The format of U, V and the arithmetic: f32 or f64. The default is that of D's elements.
    pub fn format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// How many cores share the work. By default the candidates differ in that too.
    pub fn cores(self, cores: usize) -> Self {
        Self { cores: Some(cores), ..self }
    }

    /// Makes the plan, with the best guess chosen.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the target has no vectors, or two elements do not fit in its L1.
    pub fn plan(&self, session: &Session) -> Result<Contraction> {
        let Self { elements, format, cores, .. } = *self;
        formats::check_f32_or_f64("a contraction", format)?;
        let (mut d, lx) = (self.d.clone(), self.d.nrows());
        if lx == 0 || !d.is_square() {
            let shape = d.shape();
            return Err(Error::shape(format!(
                "D has shape {shape:?}; it must be LX x LX, from 1 x 1"
            )));
        }
        for (row, mut values) in d.rows_mut().into_iter().enumerate() {
            let entries =
                Vec::from_iter(values.indexed_iter().map(|(at, &value)| (row, at, value)));
            values.assign(&Array1::from(formats::constants("D", &entries, 1.0, format)?));
        }
        let planned =
            Planned::new(session, Problem { d, blocks: Blocks { elements, lx }, format }, cores)?;
        let table = session.tensor_in(&planned.op.table(), format, Layout::Row)?;
        Ok(Contraction { planned, table })
    }
}

impl Contraction {
    /// Starts a plan for a matrix D of f32 or f64, and a number of elements, which may be 0.
    pub fn builder<'a, T: Element + Into<f64>>(
        d: impl AsArray<'a, T, Ix2>,
        elements: usize,
    ) -> ContractionBuilder {
        let format = if size_of::<T>() == 8 { Format::F64 } else { Format::F32 };
        ContractionBuilder { d: d.into().mapv(Into::into), elements, format, cores: None }
    }

    /// Packs a U, with any strides, and puts it on the device.
    pub fn upload<'a, T: Element>(&self, u: impl AsArray<'a, T, Ix4>) -> Result<Tensor> {
        let (u, blocks @ Blocks { elements, lx }) = (u.into(), self.planned.op.blocks);
        if u.shape() != [elements, lx, lx, lx] {
            return Err(Error::shape(format!(
                "U has shape {:?}, and with a D of shape {:?} this plan takes {:?}",
                u.shape(),
                [lx, lx],
                [elements, lx, lx, lx]
            )));
        }
        let tensor =
            self.planned.session.tensor_in(&blocks.pack(u)?, self.planned.op.format, Layout::Row);
        let tensor = tensor.map_err(|error| checks::locate_in(error, u.into_dyn()))?;
        Ok(tensor.packed_as(blocks.packing()))
    }

    /// Reads a U or a V back as `[elements, LX, LX, LX]`.
    pub fn download<T: Element>(&self, tensor: &Tensor) -> Result<Array4<T>> {
        self.check("the operand", tensor)?;
        Ok(self.planned.op.blocks.unpack(&tensor.read()?))
    }

    /// Makes a tensor of zeros for a V.
    pub fn output(&self) -> Result<Tensor> {
        self.planned.output()
    }

    /// The command that sets `v` to D `u` along axis 0 (i), 1 (j) or 2 (k). They may be one tensor.
    /// It is exclusive, and waits for the earlier commands that its tensors conflict with.
    pub fn command(&self, u: &Tensor, axis: usize, v: &Tensor) -> Result<Command> {
        let mut outputs = [None; 3];
        let refuse = || Error::setting("the axis", axis, "give 0 for i, 1 for j or 2 for k");
        *outputs.get_mut(axis).ok_or_else(refuse)? = Some(v);
        self.command_for(u, outputs)
    }

    /// The command that sets one tensor for each axis, and reads `u` only once. It is exclusive.
    pub fn gradient_command(&self, u: &Tensor, outputs: [&Tensor; 3]) -> Result<Command> {
        self.command_for(u, outputs.map(Some))
    }

    /// Contracts along one axis, and waits. The program stays loaded.
    pub fn run(&self, u: &Tensor, axis: usize) -> Result<Tensor> {
        let v = self.output()?;
        self.execute([self.command(u, axis, &v)?])?;
        Ok(v)
    }

    /// Contracts along all three axes, and waits. The program stays loaded.
    pub fn gradient(&self, u: &Tensor) -> Result<[Tensor; 3]> {
        let outputs = [self.output()?, self.output()?, self.output()?];
        self.execute([self.gradient_command(u, outputs.each_ref())?])?;
        Ok(outputs)
    }

    fn check(&self, name: &str, tensor: &Tensor) -> Result<()> {
        let (shape, format) = (self.planned.op.blocks.stored(), self.planned.op.format);
        let own = self.planned.op.blocks.packing();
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

    fn command_for(&self, u: &Tensor, outputs: [Option<&Tensor>; 3]) -> Result<Command> {
        self.check("U", u)?;
        let written = Vec::from_iter(outputs.into_iter().flatten());
        written.iter().try_for_each(|v| self.check("V", v))?;
        for (place, v) in written.iter().enumerate() {
            checks::check_apart(v, &written[..place], "two results have the same output")?;
            checks::check_in_place_or_apart(("U", u), ("V", v))?;
        }
        let (v, wanted) = (outputs.map(|v| v.unwrap_or(written[0])), outputs.map(|v| v.is_some()));
        let launch = self.planned.candidate.launch;
        Ok(self.planned.command(self.planned.op.command(launch, [u, &self.table], v, wanted)))
    }
}
