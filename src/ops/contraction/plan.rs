//! The public type of a contraction.

use ndarray::{Array4, AsArray, Ix2, Ix4};

use super::{
    gpu,
    launch::kernel,
    problem::{Kind, Problem},
};
use crate::{
    Command, Element, Error, Format, Result, Session, Tensor,
    ops::{FieldLayout, Plan, checks, skeleton::Planned},
};

/// A plan for V = D U along an axis of each element, in true f32 or f64. D is LX x LX, and U is
/// `[elements, LX, LX, LX]`, indexed `[e, k, j, i]`. Axis 0 is i:
/// `V[e, k, j, i]` is the sum over l of `D[i, l] U[e, k, j, l]`.
///
/// On the device, U and V have a [`FieldLayout`]. The op needs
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
    problem: Problem,
    transposes: bool,
    cores: Option<usize>,
}

impl ContractionBuilder {
    /// The format of U, V and the arithmetic: f32 or f64. The default is that of D's elements.
    pub fn format(mut self, format: Format) -> Self {
        self.problem.space.format = format;
        self
    }

    /// Whether to apply the transpose of D.
    pub fn transpose(self, transposes: bool) -> Self {
        Self { transposes, ..self }
    }

    /// Whether commands add to V, and do not replace it.
    pub fn accumulate(mut self, accumulates: bool) -> Self {
        self.problem.kind = Kind::Contraction { accumulates };
        self
    }

    /// How many cores share the work. By default the candidates differ in that too.
    pub fn cores(self, cores: usize) -> Self {
        Self { cores: Some(cores), ..self }
    }

    /// Makes the plan, with the best guess chosen.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the target has no vectors, or two elements do not fit in its L1,
    /// or three if it accumulates.
    pub fn plan(&self, session: &Session) -> Result<Contraction> {
        let mut problem = self.problem.clone();
        if self.transposes && problem.d.is_square() {
            problem.d.swap_axes(0, 1);
        }
        let (planned, table) = problem.plan(session, self.cores)?;
        Ok(Contraction { planned, table })
    }
}

impl Contraction {
    /// Starts a plan for a matrix D of f32 or f64, and a number of elements, which may be 0.
    pub fn builder<'a, T: Element + Into<f64>>(
        d: impl AsArray<'a, T, Ix2>,
        elements: usize,
    ) -> ContractionBuilder {
        let problem = Problem::new(Kind::Contraction { accumulates: false }, d.into(), elements);
        ContractionBuilder { problem, transposes: false, cores: None }
    }

    /// Where the points of a U or a V are in its tensor.
    pub fn layout(&self) -> FieldLayout {
        self.planned.op.space.layout
    }

    /// Puts a U, with any strides, on the device.
    pub fn upload<'a, T: Element>(&self, u: impl AsArray<'a, T, Ix4>) -> Result<Tensor> {
        self.planned.op.space.upload(self.session(), "U", u.into())
    }

    /// Reads a U or a V back as `[elements, LX, LX, LX]`.
    pub fn download<T: Element>(&self, tensor: &Tensor) -> Result<Array4<T>> {
        self.planned.op.space.download(tensor)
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

    fn command_for(&self, u: &Tensor, outputs: [Option<&Tensor>; 3]) -> Result<Command> {
        let (op, launch, table) = (&self.planned.op, self.planned.candidate.launch, &self.table);
        op.space.check("U", u)?;
        let written = Vec::from_iter(outputs.into_iter().flatten());
        for (place, v) in written.iter().enumerate() {
            op.space.check_all(&[("U", u)], ("V", v))?;
            checks::check_apart(v, &written[..place], "two results have the same output")?;
        }
        let (v, wanted) = (outputs.map(|v| v.unwrap_or(written[0])), outputs.map(|v| v.is_some()));
        let accumulates = op.accumulates();
        let before = if accumulates { v } else { [u; 3] };
        let (item_bytes, items) = (op.item_bytes(launch) as u32, op.items(launch) as u32);
        Ok(self.planned.command(match launch.gpu {
            Some(_) => Command::from(gpu::kernel::Contract {
                u,
                table,
                v,
                before,
                blocks: items,
                wanted,
                accumulates,
            }),
            None => {
                kernel::Contract { u, table, v, before, item_bytes, items, wanted, accumulates }
                    .into()
            }
        }))
    }
}
