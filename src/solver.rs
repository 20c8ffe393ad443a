//! Conjugate gradients on fields of spectral elements, as one loop that the device runs alone.

use std::{array, fmt};

use ndarray::{Array4, AsArray, Ix4, Zip};

use crate::{
    Error, Loop, Result, Sequence, Tensor,
    ops::{Coefficient, Fields, GatherScatter},
};

/// The system A X = B, apart from A.
///
/// As usual for spectral elements, B and the diagonal are each element's own parts. The solver
/// assembles them, and each result of A, with the gather-scatter.
#[derive(Clone, Copy, Debug)]
pub struct System<'a> {
    /// The arithmetic on its fields.
    pub fields: &'a Fields,
    /// Joins the elements. The points that it masks are fixed.
    pub assembly: &'a GatherScatter,
    /// The right-hand side.
    pub b: &'a Tensor,
    /// The first guess, which becomes the solution. All copies of a node must be equal, and the
    /// fixed points keep their values.
    pub x: &'a Tensor,
}

/// A recorded solver for a symmetric positive definite system, with a Jacobi preconditioner. It can
/// solve again after B or X has changed. It is loaded only while it solves, so in between the session
/// is free for other solvers and ops.
///
/// ```
/// use komorebi::{Session, ndarray::Array4, ops::{Fields, GatherScatter}};
/// use komorebi::solver::{ConjugateGradients, Ending, System};
///
/// // Ten unknowns, and an A that multiplies each by its number.
/// let session = Session::open()?;
/// let numbers = Array4::from_shape_fn([10, 1, 1, 1], |(e, ..)| e + 1);
/// let fields = Fields::builder(10, 1).plan(&session)?;
/// let assembly = GatherScatter::builder(&numbers, 11).plan(&session)?;
/// let diagonal = numbers.mapv(|number| number as f64);
/// let (a, b, x) = (fields.upload(&diagonal)?, fields.upload(&(&diagonal * 3.0))?, fields.output()?);
///
/// let system = System { fields: &fields, assembly: &assembly, b: &b, x: &x };
/// let solver = ConjugateGradients::record(system, &diagonal, |step, p, w| {
///     step.call(fields.product(&a, p, w)?).label("A p");
///     Ok(())
/// })?;
/// assert_eq!(solver.solve(1e-12, 100, |_, _| ())?.ending, Ending::Converged);
/// assert!(fields.download::<f64>(&x)?.iter().all(|x| (x - 3.0).abs() < 1e-12));
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Debug)]
pub struct ConjugateGradients {
    fields: Fields,
    start: Sequence,
    iterate: Sequence,
    iterations: Loop,
    /// The norms of B and of the first residual, and that of the latest over the first.
    norms: [Tensor; 3],
}

/// Why a solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The residual fell to the tolerance.
    Converged,
    /// It had not by the last iteration that was allowed.
    IterationLimit,
    /// It became NaN or infinite, so X holds nothing of use.
    NotFinite,
}

/// How a solve went.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[must_use = "a solve may end without converging"]
pub struct Outcome {
    /// Why it ended.
    pub ending: Ending,
    /// How many iterations it took.
    pub iterations: u32,
    /// The norm of the last residual, over the larger of those of B and of the first residual.
    pub residual: f64,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { residual, .. }, done) =
            (self, crate::base::text::count(self.iterations, "iteration"));
        match self.ending {
            Ending::Converged => write!(f, "converged in {done}, to a residual of {residual:.1e}"),
            Ending::IterationLimit => {
                write!(f, "reached the limit of {done} with a residual of {residual:.1e}")
            }
            Ending::NotFinite => write!(
                f,
                "the residual is {residual} after {done}; the operands must be finite, and the \
                 operator positive definite"
            ),
        }
    }
}

/// The fields that stay the same during a solve. Each is 0 at the fixed points.
struct Weights {
    /// One over a node's number of copies, so that a dot product counts the node once.
    once: Tensor,
    /// The preconditioner, and its product with `once`.
    jacobi: Tensor,
    jacobi_once: Tensor,
}

impl Weights {
    fn new(System { fields, assembly, .. }: System<'_>, diagonal: &Tensor) -> Result<Self> {
        let assembled = |field: &Tensor| fields.download::<f64>(&assembly.run(field)?);
        let diagonal = assembled(diagonal)?;
        let copies = assembled(&fields.upload(&Array4::<f32>::ones(diagonal.dim()))?)?;
        let is_bad = |&(point, &entry): &(_, &f64)| {
            copies[point] > 0.0 && !(entry > 0.0 && entry.is_finite())
        };
        if let Some((point, entry)) = diagonal.indexed_iter().find(is_bad) {
            let point: [usize; 4] = point.into();
            return Err(Error::shape(format!(
                "the assembled diagonal is {entry} at point {point:?}; conjugate gradients need a \
                 positive definite operator, whose diagonal is positive"
            )));
        }
        let upload = |weight: fn(f64, f64) -> f64| {
            let masked = |&copies, &entry| if copies > 0.0 { weight(copies, entry) } else { 0.0 };
            fields.upload(&Zip::from(&copies).and(&diagonal).map_collect(masked))
        };
        Ok(Self {
            once: upload(|copies, _| 1.0 / copies)?,
            jacobi: upload(|_, entry| 1.0 / entry)?,
            jacobi_once: upload(|copies, entry| 1.0 / entry / copies)?,
        })
    }
}

impl ConjugateGradients {
    /// Records the solver. `operator(step, p, w)` records the steps that set `w` to each
    /// element's own part of A `p`, and `diagonal` is the diagonal of those parts, such as
    /// [`Helmholtz::diagonal`](crate::ops::Helmholtz::diagonal) gives.
    ///
    /// # Errors
    /// [`Error::Shape`] if the fields differ in size or format, or the diagonal is not positive.
    pub fn record<'a>(
        system: System<'_>,
        diagonal: impl AsArray<'a, f64, Ix4>,
        mut operator: impl FnMut(&mut Sequence, &Tensor, &Tensor) -> Result<()>,
    ) -> Result<Self> {
        let System { fields, assembly, b, x } = system;
        fields.space.check("B", b).and_then(|()| fields.space.check("X", x))?;
        if fields.space != assembly.space {
            return Err(Error::shape(format!(
                "`fields` is for {}, and `assembly` for {}; give both the same sizes and format",
                fields.space, assembly.space
            )));
        } else if b.overlaps(x) {
            return Err(Error::shape(
                "B and X are one tensor, so B would be lost; give each its own",
            ));
        }
        let diagonal = fields.space.upload(fields.session(), "the diagonal", diagonal.into())?;
        let Weights { once, jacobi, jacobi_once } = &Weights::new(system, &diagonal)?;
        // The residual, the direction, and the operator applied to that.
        let (r, p, w) = (&diagonal, &fields.output()?, &fields.output()?);
        let scalars = (0..10).map(|_| fields.scalar(1.0)).collect::<Result<Vec<_>>>()?;
        let [one, b_norm, first_norm, scale, scaled_norm, norm, rz, next_rz, unscaled_rz, pw] =
            array::from_fn(|index| &scalars[index]);
        let assemble = |step: &mut Sequence, parts, sums| -> Result<()> {
            let [pack, sum] = assembly.commands(parts, sums)?;
            step.call(pack).label("gather-scatter: pack").call(sum).label("gather-scatter: sum");
            Ok(())
        };

        let mut start = fields.session().record("first residual");
        assemble(&mut start, b, r)?;
        start.call(fields.norm(r, Some(once), b_norm)?).label("|b|");
        operator(&mut start, x, w)?;
        start.call(fields.combine(1.0, b, -1.0, w, r)?).label("r = b - A x");
        assemble(&mut start, r, r)?;
        start.call(fields.norm(r, Some(once), first_norm)?).label("|r|");
        // From r . z = 1, no size of A or B makes a dot product overflow or underflow.
        start.call(fields.norm(r, Some(jacobi_once), scale)?).label("r . z");
        start.call(fields.assign(Coefficient::ratio(one, scale), scale)?).label("scalars");
        start.call(fields.scale(scale, r, r)?).label("scale r");
        start.call(fields.assign(1.0, rz)?).label("scalars");
        start.call(fields.norm(r, Some(once), scaled_norm)?).label("|r|");
        start.call(fields.product(jacobi, r, p)?).label("p = z");

        let mut iterate = fields.session().record("conjugate gradients");
        let (tolerance, limit) = (iterate.input::<f64>(), iterate.input::<u32>());
        let residual = iterate.variable(0_u32);
        let iterations = iterate.repeat_until((residual, 0), limit, |step| {
            operator(step, p, w)?;
            // All copies of p are equal, so the elements' own parts add up to p . A p.
            step.call(fields.dot(p, w, None, pw)?).label("p . A p");
            assemble(step, w, w)?;
            let (alpha, beta) = (Coefficient::ratio(rz, pw), Coefficient::ratio(next_rz, rz));
            step.call(fields.assign(Coefficient::ratio(rz, scale), unscaled_rz)?).label("scalars");
            let length = Coefficient::ratio(unscaled_rz, pw);
            step.call(fields.combine(length, p, 1.0, x, x)?).label("x += alpha p");
            step.call(fields.combine(-alpha, w, 1.0, r, r)?).label("r -= alpha A p");
            step.call(fields.norm(r, Some(once), norm)?).label("|r|");
            step.call(fields.dot(r, r, Some(jacobi_once), next_rz)?).label("r . z");
            step.call(fields.product_plus(jacobi, r, beta, p, p)?).label("p = z + beta p");
            step.call(fields.assign(next_rz, rz)?).label("scalars");
            let relative = Coefficient::ratio(norm, scaled_norm);
            step.call(fields.assign_and_test(relative, norm, tolerance)?).label("scalars");
            step.result(residual).report(residual);
            Ok(())
        })?;
        // No time is modelled for vectors in any case.
        start.untimed();
        iterate.untimed();
        let norms = [b_norm, first_norm, norm].map(Tensor::clone);
        Ok(Self { fields: fields.clone(), start, iterate, iterations, norms })
    }

    /// Iterates until the residual's norm is at most `tolerance` times the larger of B's and the
    /// first residual's, or `limit` times. So a good first guess saves iterations.
    ///
    /// After each iteration it calls `progress` with the iteration's number and that ratio, while the
    /// device goes on.
    ///
    /// A tolerance counts as at least the square of the format's roundoff, 4e-15 in f32 and 1e-32 in
    /// f64. X has stopped changing long before, and the residual would go on to underflow.
    pub fn solve(
        &self,
        tolerance: f64,
        limit: u32,
        mut progress: impl FnMut(u32, f64),
    ) -> Result<Outcome> {
        if !(tolerance >= 0.0 && tolerance.is_finite()) {
            return Err(Error::setting(
                "the tolerance",
                tolerance,
                "give a number of 0 or more, such as 1e-10",
            ));
        }
        let tolerance = tolerance.max(self.fields.space.roundoff().powi(2));
        let [start, iterate] = Sequence::load_together([&self.start, &self.iterate])?;
        start.run(())?;
        let norm = |which: usize| self.fields.value(&self.norms[which]);
        let (of_b, first) = (norm(0)?, norm(1)?);
        let first = if first.is_finite() && first > 0.0 { first / first.max(of_b) } else { first };
        let (mut iterations, mut residual) = (0, first);
        if first.is_finite() && first > tolerance && limit > 0 {
            let (started, patience) =
                (iterate.start((tolerance / first, limit))?, self.iterate.patience());
            let mut goes_on = false;
            for (iteration, bits) in (1..).zip(iterate.loaded().progress(started, patience)) {
                let bits = bits?;
                goes_on = bits != 0;
                if goes_on {
                    progress(iteration, first * f64::from(f32::from_bits(bits)));
                }
            }
            iterations = iterate.wait(started, patience)?.rounds(self.iterations);
            residual = first * norm(2)?;
            if !goes_on {
                // The device has found it converged, whatever this product's rounding says.
                residual = if residual.is_finite() { residual.min(tolerance) } else { residual };
                progress(iterations, residual);
            }
        }
        let ending = match residual {
            _ if !residual.is_finite() => Ending::NotFinite,
            _ if residual <= tolerance => Ending::Converged,
            _ => Ending::IterationLimit,
        };
        Ok(Outcome { ending, iterations, residual })
    }
}
