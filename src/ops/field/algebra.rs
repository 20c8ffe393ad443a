//! Linear combinations, pointwise products and dot products of fields.

use ndarray::{Array1, Array4, AsArray, Ix4, array};

use super::{Buffers, Coefficient, FieldLayout, Space, coefficient::check_scalar, fit};
use crate::{
    Argument, Command, Element, Error, Format, Layout, Program, Result, Session, Tensor, Value,
    ops::{formats, resources::Resources, skeleton},
};

mod kernel {
    crate::handlers!("device-kernels/ops/field-algebra/handlers.h");
}

fn buffers(item_bytes: usize, depth: usize) -> Buffers {
    let [chunks, scalar, sum] =
        [kernel::CHUNKS, kernel::SCALAR_BYTES, kernel::SUM_BYTES].map(|it| it as usize);
    let mut buffers = vec![
        (kernel::SCALARS, 1, 4 * scalar),
        (kernel::ASSIGNED, 1, 2 * scalar),
        (kernel::TOTALS, 2, scalar),
        (kernel::SUMS, chunks, sum),
        // A slot has room for a core's share of the sums, rounded up.
        (kernel::ARRIVALS, 2 * chunks, sum),
    ];
    let fields = (kernel::FIELDS..kernel::FIELDS + 3).chain([kernel::OUTPUT]);
    buffers.extend(fields.map(|index| (index, depth, item_bytes)));
    buffers
}

/// The arithmetic of a Krylov solver on fields `[elements, LX, LX, LX]`, in true f32 or f64. A
/// plain vector is a field with LX = 1.
///
/// Each method that does arithmetic gives a command, for [`execute`](Self::execute), a run or a
/// [`Sequence`](crate::Sequence). An output may be one of the inputs. Dot products stay on the
/// device as [scalars](Self::scalar), which later commands take as [`Coefficient`]s.
///
/// ```
/// use komorebi::{Session, ndarray::Array4, ops::Fields};
///
/// let fields = Fields::builder(2, 2).plan(&Session::open()?)?;
/// let (x, length) = (fields.upload(&Array4::<f64>::ones((2, 2, 2, 2)))?, fields.scalar(0.0)?);
/// fields.execute([fields.norm(&x, None, &length)?, fields.combine(&length, &x, 1.0, &x, &x)?])?;
/// assert!(fields.download::<f64>(&x)?.iter().all(|&point| point == 5.0));
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Fields {
    session: Session,
    pub(crate) space: Space,
    program: Program,
    /// The blocks of an item.
    blocks: usize,
}

/// The settings of [`Fields`].
#[derive(Clone, Debug)]
#[must_use]
pub struct FieldsBuilder {
    space: Space,
    cores: Option<usize>,
}

impl FieldsBuilder {
    /// The format of the fields, the scalars and the arithmetic: f32, or f64, which is the default.
    pub fn format(self, format: Format) -> Self {
        Self { space: Space { format, ..self.space }, ..self }
    }

    /// How many cores share the work. No result depends on it.
    pub fn cores(self, cores: usize) -> Self {
        Self { cores: Some(cores), ..self }
    }

    /// Makes the plan.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the target has no vectors, or four elements do not fit in its L1.
    pub fn plan(&self, session: &Session) -> Result<Fields> {
        let (space, resources) = (self.space, Resources::of(session));
        let Space { layout, format } = space;
        formats::check_f32_or_f64("arithmetic on fields", format)?;
        if layout.lx == 0 {
            return Err(Error::setting("LX", 0, "give 1 or more"));
        } else if !resources.vectors {
            return Err(resources.unsupported("arithmetic on fields, since it has no vectors"));
        }
        let sizes = space.item_sizes().map(|blocks| (blocks, 2)).chain([(1, 1)]);
        let choices =
            sizes.map(|(blocks, depth)| (blocks, buffers(blocks * space.block_bytes(), depth)));
        let fitting = |resources| choices.clone().find(|(_, buffers)| fit(buffers, &resources));
        let Some((blocks, buffers)) =
            fitting(resources).or_else(|| fitting(resources.for_itself()))
        else {
            return Err(resources.unsupported(format!(
                "arithmetic on fields with LX = {} in {format}: four elements must fit in L1",
                layout.lx
            )));
        };
        let cores = Space::cores(&resources, self.cores, layout.blocks() / blocks)?;
        let program = skeleton::program("fields", "field-algebra", (format, &buffers));
        let program = space.with_buffers(program, &buffers).vectors(true).cores(0..cores);
        Ok(Fields { session: session.clone(), space, program: program.build()?, blocks })
    }
}

impl Fields {
    /// Starts a plan for fields of so many elements, which may be 0.
    pub fn builder(elements: usize, lx: usize) -> FieldsBuilder {
        let space = Space { layout: FieldLayout::new(elements, lx), format: Format::F64 };
        FieldsBuilder { space, cores: None }
    }

    /// Where it runs.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Its program.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Where the points of a field are in its tensor.
    pub fn layout(&self) -> FieldLayout {
        self.space.layout
    }

    /// Puts a field, with any strides, on the device.
    pub fn upload<'a, T: Element>(&self, field: impl AsArray<'a, T, Ix4>) -> Result<Tensor> {
        self.space.upload(&self.session, "the field", field.into())
    }

    /// Replaces the values of a field that is on the device.
    pub fn write<'a, T: Element>(
        &self,
        tensor: &Tensor,
        field: impl AsArray<'a, T, Ix4>,
    ) -> Result<()> {
        self.space.write(tensor, field.into())
    }

    /// Reads a field back as `[elements, LX, LX, LX]`.
    pub fn download<T: Element>(&self, tensor: &Tensor) -> Result<Array4<T>> {
        self.space.download(tensor)
    }

    /// Makes a field of zeros.
    pub fn output(&self) -> Result<Tensor> {
        self.space.output().zeros(&self.session)
    }

    /// Makes a scalar on the device. It is a tensor of shape `[1]` in [`Layout::Row`].
    pub fn scalar(&self, value: f64) -> Result<Tensor> {
        self.session.tensor_in(&array![value], self.space.format, Layout::Row)
    }

    /// Reads a scalar.
    pub fn value(&self, scalar: &Tensor) -> Result<f64> {
        check_scalar("the scalar", scalar, self.space.format)?;
        scalar.read().map(|one: Array1<f64>| one[0])
    }

    /// Runs some commands of this plan, and waits. The program stays loaded.
    pub fn execute(&self, commands: impl IntoIterator<Item = Command>) -> Result<()> {
        self.session.run_and_keep(&self.program, commands, self.space.patience())
    }

    /// Z = a X.
    pub fn scale<'a>(
        &self,
        a: impl Into<Coefficient<'a>>,
        x: &Tensor,
        z: &Tensor,
    ) -> Result<Command> {
        self.combination([a.into(), 0.0.into()], (x, None, None), z, false)
    }

    /// Z = a X + b Y.
    pub fn combine<'a>(
        &self,
        a: impl Into<Coefficient<'a>>,
        x: &Tensor,
        b: impl Into<Coefficient<'a>>,
        y: &Tensor,
        z: &Tensor,
    ) -> Result<Command> {
        self.combination([a.into(), b.into()], (x, None, Some(y)), z, false)
    }

    /// Z = M X, point by point.
    pub fn product(&self, m: &Tensor, x: &Tensor, z: &Tensor) -> Result<Command> {
        self.combination([1.0.into(), 0.0.into()], (x, Some(m), None), z, false)
    }

    /// Z = M X + b Y, point by point.
    pub fn product_plus<'a>(
        &self,
        m: &Tensor,
        x: &Tensor,
        b: impl Into<Coefficient<'a>>,
        y: &Tensor,
        z: &Tensor,
    ) -> Result<Command> {
        self.combination([1.0.into(), b.into()], (x, Some(m), Some(y)), z, false)
    }

    /// Z = X where M is not 0. Elsewhere Z is 0, even if X is NaN.
    pub fn mask(&self, m: &Tensor, x: &Tensor, z: &Tensor) -> Result<Command> {
        self.combination([1.0.into(), 0.0.into()], (x, Some(m), None), z, true)
    }

    /// Sets a scalar to the sum of X Y over all points, each times its weight if there are any. A
    /// point whose weight is 0 does not count, even if it is NaN.
    ///
    /// The order of the sum is fixed, so it has the same bits on every run and on any number of
    /// cores. They may differ for a plan that was made with less L1 free.
    pub fn dot(
        &self,
        x: &Tensor,
        y: &Tensor,
        weights: Option<&Tensor>,
        result: &Tensor,
    ) -> Result<Command> {
        self.reduction((x, weights, Some(y).filter(|y| !y.coincides(x))), result, false)
    }

    /// Sets a scalar to the square root of X's [dot product](Self::dot) with itself. It is right
    /// even where the squares of X would overflow or underflow.
    pub fn norm(&self, x: &Tensor, weights: Option<&Tensor>, result: &Tensor) -> Result<Command> {
        self.reduction((x, weights, None), result, true)
    }

    /// Sets a scalar.
    pub fn assign<'a>(&self, value: impl Into<Coefficient<'a>>, to: &Tensor) -> Result<Command> {
        self.assignment(value.into(), to, 0.0.into())
    }

    /// Like [`assign`](Self::assign), with a [result](crate::Sequence::result) that can end a loop.
    ///
    /// That is 0 if the value's magnitude is at most `limit`, or is not finite. Otherwise it is the
    /// bits of that magnitude as an `f32`, which a sequence can [report](crate::Sequence::report).
    pub fn assign_and_test<'a>(
        &self,
        value: impl Into<Coefficient<'a>>,
        to: &Tensor,
        limit: impl Argument<f64>,
    ) -> Result<Command> {
        self.assignment(value.into(), to, limit.into()).map(Command::result)
    }

    fn assignment(&self, value: Coefficient<'_>, to: &Tensor, limit: Value) -> Result<Command> {
        check_scalar("the result", to, self.space.format)?;
        let constant = value.checked("the value", self.space.format)?;
        let (scalars, has_scalar) = present(value.scalars, to);
        let assign = kernel::Assign { scalars, result: to, constant, limit: 0.0, has_scalar };
        Ok(self.space.command(&self.program, assign).arg("limit", limit))
    }

    /// The bytes of an item, and how many there are.
    fn items(&self) -> (u32, u32) {
        let items = self.space.layout.blocks() / self.blocks;
        ((self.blocks * self.space.block_bytes()) as u32, items as u32)
    }

    fn combination(
        &self,
        [a, b]: [Coefficient<'_>; 2],
        (x, m, y): Operands<'_>,
        z: &Tensor,
        masks: bool,
    ) -> Result<Command> {
        self.space.check_all(&named((x, m, y)), ("Z", z))?;
        let constants = [a.checked("a", self.space.format)?, b.checked("b", self.space.format)?];
        let (fields, has_field) = present([Some(x), m, y], x);
        let ([a_over, a_under], [b_over, b_under]) = (a.scalars, b.scalars);
        let (scalars, has_scalar) = present([a_over, a_under, b_over, b_under], x);
        let (item_bytes, items) = self.items();
        let combine = kernel::Combine {
            fields,
            scalars,
            z,
            constants,
            item_bytes,
            items,
            has_field,
            has_scalar,
            masks,
        };
        Ok(self.space.command(&self.program, combine))
    }

    fn reduction(&self, (x, m, y): Operands<'_>, result: &Tensor, root: bool) -> Result<Command> {
        named((x, m, y)).into_iter().try_for_each(|(name, field)| self.space.check(name, field))?;
        check_scalar("the result", result, self.space.format)?;
        let ((fields, has_field), layout) = (present([Some(x), m, y], x), self.space.layout);
        let (item_bytes, items) = self.items();
        let dot = kernel::Dot {
            fields,
            result,
            item_bytes,
            items,
            block_points: layout.block_points() as u32,
            used_points: layout.used_points() as u32,
            points: (layout.elements * layout.element_points()) as u32,
            has_field,
            root,
        };
        Ok(self.space.command(&self.program, dot))
    }
}

/// X, M and Y.
type Operands<'a> = (&'a Tensor, Option<&'a Tensor>, Option<&'a Tensor>);

fn named((x, m, y): Operands<'_>) -> Vec<(&'static str, &Tensor)> {
    let all = [("X", Some(x)), ("M", m), ("Y", y)].into_iter();
    all.filter_map(|(name, field)| Some((name, field?))).collect()
}

/// Tensors with `filler` for each that is absent, and which are there.
fn present<'a, const N: usize>(
    tensors: [Option<&'a Tensor>; N],
    filler: &'a Tensor,
) -> ([&'a Tensor; N], [bool; N]) {
    (tensors.map(|it| it.unwrap_or(filler)), tensors.map(|it| it.is_some()))
}
