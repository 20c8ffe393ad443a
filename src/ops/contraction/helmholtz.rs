//! The public type of a Helmholtz operator.

use std::array;

use ndarray::{Array4, ArrayView5, AsArray, Axis, Ix2, Ix4, Ix5};

use super::{
    gpu,
    launch::helmholtz_kernel as kernel,
    problem::{Kind, Problem},
};
use crate::{
    Command, Element, Error, Format, Result, Session, Tensor,
    ops::{FieldLayout, Plan, skeleton::Planned},
};

/// The two axes of each of G's six factors.
pub(super) const PAIRS: [[usize; 2]; 6] = [[0, 0], [1, 1], [2, 2], [0, 1], [0, 2], [1, 2]];

/// A plan for the operator of a spectral-element solve, in true f32 or f64 and in one pass over U.
///
/// W is the sum over axes a and b of `D_a^T (G_ab D_b U)`, plus `M U` if there is a mass. `D_a` is
/// the [`Contraction`](super::Contraction) along axis a, and G and M multiply point by point. Each
/// element is on its own; a [`GatherScatter`](crate::ops::GatherScatter) joins them.
///
/// ```
/// use komorebi::{Session, ndarray::{Array4, Array5, array, s}, ops::Helmholtz};
///
/// let plan = Helmholtz::builder(&array![[-1.0, 1.0], [-1.0, 1.0]], 3).plan(&Session::open()?)?;
/// let mut g = Array5::<f64>::zeros([6, 3, 2, 2, 2]);
/// g.slice_mut(s![..3, .., .., .., ..]).fill(0.5);
/// let u = plan.upload(&Array4::from_shape_fn([3, 2, 2, 2], |(.., i)| i as f64))?;
/// let w: Array4<f64> = plan.download(&plan.run(&u, &plan.upload_factors(&g)?)?)?;
/// assert_eq!(w.slice(s![0, 0, 0, ..]), array![-1.0, 1.0]);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Helmholtz {
    pub(super) planned: Planned<Problem>,
    tables: Tensor,
}

/// The fields by which a [`Helmholtz`] operator weighs each point. They include the quadrature
/// weights and the problem's coefficients.
#[derive(Clone, Debug)]
pub struct Factors {
    /// The symmetric G, in the order 11, 22, 33, 12, 13, 23, where 1 is axis 0.
    pub g: [Tensor; 6],
    /// The mass, if the operator has that term.
    pub mass: Option<Tensor>,
}

impl Factors {
    /// The same with a mass.
    #[must_use]
    pub fn with_mass(self, mass: Tensor) -> Self {
        Self { mass: Some(mass), ..self }
    }
}

/// The matrix and the settings of a [`Helmholtz`] operator.
#[derive(Clone, Debug)]
#[must_use]
pub struct HelmholtzBuilder {
    problem: Problem,
    cores: Option<usize>,
}

impl HelmholtzBuilder {
    /// The format of the fields and the arithmetic: f32 or f64. The default is that of D's elements.
    pub fn format(mut self, format: Format) -> Self {
        self.problem.space.format = format;
        self
    }

    /// How many cores share the work. By default the candidates differ in that too.
    pub fn cores(self, cores: usize) -> Self {
        Self { cores: Some(cores), ..self }
    }

    /// Makes the plan, with the best guess chosen.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the target has no vectors, or LX is too large: above 16, or on some
    /// GPUs above 12.
    pub fn plan(&self, session: &Session) -> Result<Helmholtz> {
        let (planned, tables) = self.problem.clone().plan(session, self.cores)?;
        Ok(Helmholtz { planned, tables })
    }
}

impl Helmholtz {
    /// Starts a plan for an LX x LX matrix D of f32 or f64, and a number of elements, which may be 0.
    pub fn builder<'a, T: Element + Into<f64>>(
        d: impl AsArray<'a, T, Ix2>,
        elements: usize,
    ) -> HelmholtzBuilder {
        HelmholtzBuilder { problem: Problem::new(Kind::Helmholtz, d.into(), elements), cores: None }
    }

    /// Where the points of a field are in its tensor.
    pub fn layout(&self) -> FieldLayout {
        self.planned.op.space.layout
    }

    /// Puts a U or a mass, with any strides, on the device.
    pub fn upload<'a, T: Element>(&self, field: impl AsArray<'a, T, Ix4>) -> Result<Tensor> {
        self.planned.op.space.upload(self.session(), "the field", field.into())
    }

    /// Puts a G of shape `[6, elements, LX, LX, LX]` on the device, as factors with no mass.
    pub fn upload_factors<'a, T: Element>(&self, g: impl AsArray<'a, T, Ix5>) -> Result<Factors> {
        let g: ArrayView5<'_, T> = g.into();
        let (shape, own) = (g.shape(), [&[6], &self.layout().host_shape()[..]].concat());
        if shape != own {
            return Err(Error::shape(format!(
                "G has shape {shape:?}, and this plan takes {own:?}"
            )));
        }
        let upload = |factor| {
            self.upload(g.index_axis(Axis(0), factor)).map_err(|mut error| {
                if let Error::Unrepresentable { index, .. } = &mut error {
                    index.insert(0, factor);
                }
                error
            })
        };
        let g = (0..6).map(upload).collect::<Result<Vec<_>>>()?;
        Ok(Factors { g: g.try_into().expect("there are six"), mass: None })
    }

    /// Reads a field back as `[elements, LX, LX, LX]`.
    pub fn download<T: Element>(&self, tensor: &Tensor) -> Result<Array4<T>> {
        self.planned.op.space.download(tensor)
    }

    /// Makes a tensor of zeros for a W.
    pub fn output(&self) -> Result<Tensor> {
        self.planned.output()
    }

    /// The command that sets `w` to the operator applied to `u`. They may be one tensor. It is
    /// exclusive, and waits for the earlier commands that its tensors conflict with.
    pub fn command(&self, u: &Tensor, factors: &Factors, w: &Tensor) -> Result<Command> {
        let (op, launch, tables) = (&self.planned.op, self.planned.candidate.launch, &self.tables);
        let (g, mass) = (factors.g.each_ref(), factors.mass.as_ref().unwrap_or(u));
        let inputs =
            [("U", u), ("the mass", mass)].into_iter().chain(g.map(|it| ("a factor of G", it)));
        op.space.check_all(&Vec::from_iter(inputs), ("W", w))?;
        let (item_bytes, items) = (op.item_bytes(launch) as u32, op.items(launch) as u32);
        let has_mass = factors.mass.is_some();
        Ok(self.planned.command(match launch.gpu {
            Some(_) => Command::from(gpu::helmholtz_kernel::Helmholtz {
                u,
                tables,
                g,
                mass,
                w,
                blocks: items,
                has_mass,
            }),
            None => kernel::Helmholtz { u, tables, g, mass, w, item_bytes, items, has_mass }.into(),
        }))
    }

    /// Applies the operator, and waits. The program stays loaded.
    pub fn run(&self, u: &Tensor, factors: &Factors) -> Result<Tensor> {
        let w = self.output()?;
        self.execute([self.command(u, factors, &w)?])?;
        Ok(w)
    }

    /// The diagonal of each element's matrix, for a Jacobi preconditioner. It is set-up work, and is
    /// worked out on the host.
    pub fn diagonal(&self, factors: &Factors) -> Result<Array4<f64>> {
        let d = &self.planned.op.d;
        let mut diagonal = match &factors.mass {
            Some(mass) => self.download(mass)?,
            None => Array4::zeros(self.layout().host_shape()),
        };
        for (factor, [a, b]) in factors.g.iter().zip(PAIRS) {
            let g = self.download::<f64>(factor)?;
            for (point, sum) in diagonal.indexed_iter_mut() {
                let point: [usize; 4] = point.into();
                let (i, j) = (point[3 - a], point[3 - b]);
                let moved =
                    |l| array::from_fn::<_, 4, _>(|at| if at == 3 - a { l } else { point[at] });
                *sum += match a == b {
                    true => (0..d.nrows()).map(|l| d[[l, i]].powi(2) * g[moved(l)]).sum(),
                    false => 2.0 * d[[i, i]] * d[[j, j]] * g[point],
                };
            }
        }
        Ok(diagonal)
    }
}
