//! Conjugate gradients, and each way in which they end.

use komorebi::{
    Format, Session, Tensor,
    ndarray::{Array4, Array5, array, s},
    ops::{Fields, GatherScatter, Helmholtz},
    solver::{ConjugateGradients, Ending, System},
};
use test_support::any_target;

/// -u'' = 2 along a row of quadratic elements, whose ends are held at 0. Those give the solution,
/// x (length - x), exactly.
struct Rod {
    fields: Fields,
    b: Tensor,
    x: Tensor,
    factor: Tensor,
    solver: ConjugateGradients,
    load: Array4<f64>,
    exact: Array4<f64>,
}

impl Rod {
    fn new(session: &Session, elements: usize, format: Format) -> Self {
        Self::scaled(session, elements, format, 1.0)
    }

    /// With A and B so many times as large.
    fn scaled(session: &Session, elements: usize, format: Format, size: f64) -> Self {
        let d = array![[-1.5, 2.0, -0.5], [-0.5, 0.0, 0.5], [0.5, -2.0, 1.5]];
        let (shape, weights) = ([elements, 3, 3, 3], [1.0 / 3.0, 4.0 / 3.0, 1.0 / 3.0]);
        let mass = Array4::from_shape_fn(shape, |(_, k, j, i)| {
            size * weights[k] * weights[j] * weights[i]
        });
        let mut g = Array5::zeros([6, elements, 3, 3, 3]);
        g.slice_mut(s![..3, .., .., .., ..]).assign(&mass);
        let numbering = Array4::from_shape_fn(shape, |(e, k, j, i)| (2 * e + i) * 9 + 3 * k + j);
        let exact = numbering.map(|number| (number / 9 * (2 * elements - number / 9)) as f64);

        let helmholtz =
            Helmholtz::builder(&d, elements).format(format).cores(2).plan(session).unwrap();
        let factors = helmholtz.upload_factors(&g).unwrap();
        let fields = Fields::builder(elements, 3).format(format).cores(2).plan(session).unwrap();
        let assembly =
            GatherScatter::builder(&numbering, 18 * elements + 9).format(format).cores(2);
        let assembly = assembly.mask(&exact.map(|&u| u == 0.0)).plan(session).unwrap();
        let load = mass * 2.0;
        let (b, x) = (fields.upload(&load).unwrap(), fields.output().unwrap());
        let system = System { fields: &fields, assembly: &assembly, b: &b, x: &x };
        let solver = ConjugateGradients::record(
            system,
            &helmholtz.diagonal(&factors).unwrap(),
            |step, p, w| {
                step.call(helmholtz.command(p, &factors, w)?);
                Ok(())
            },
        );
        Self { solver: solver.unwrap(), fields, b, x, factor: factors.g[0].clone(), load, exact }
    }

    /// Solves from a guess of 0, and gives each residual that was reported.
    fn solve(&self, load: &Array4<f64>, tolerance: f64, limit: u32) -> (Ending, Vec<f64>) {
        self.fields.write(&self.b, load).unwrap();
        self.fields.write(&self.x, &Array4::<f64>::zeros(load.dim())).unwrap();
        let mut residuals = Vec::new();
        let outcome = self.solver.solve(tolerance, limit, |iteration, residual| {
            residuals.push(residual);
            assert_eq!(iteration as usize, residuals.len());
        });
        let outcome = outcome.unwrap();
        assert_eq!(outcome.iterations as usize, residuals.len());
        let same = |last: &f64| (*last as f32).total_cmp(&(outcome.residual as f32)).is_eq();
        assert!(residuals.last().is_none_or(same), "{outcome}: {residuals:?}");
        (outcome.ending, residuals)
    }

    /// The largest error, over the largest value.
    fn error(&self) -> f64 {
        let largest = |field: &Array4<f64>| field.iter().copied().max_by(f64::total_cmp).unwrap();
        largest(&(self.fields.download::<f64>(&self.x).unwrap() - &self.exact).abs())
            / largest(&self.exact)
    }
}

#[test]
fn a_small_poisson_problem_is_solved() {
    let rod = Rod::new(&any_target().open().unwrap(), 2, Format::F64);
    assert_eq!(rod.solve(&rod.load, 1e-12, 20).0, Ending::Converged);
    assert!(rod.error() < 1e-11, "{}", rod.error());
}

#[test]
fn a_solve_ends_at_its_tolerance_at_its_limit_or_on_a_nan_and_the_next_starts_afresh() {
    let session = any_target().open().unwrap();
    for (format, tolerance) in [(Format::F64, 1e-12), (Format::F32, 1e-4)] {
        let rod = Rod::new(&session, 21, format);
        let (ending, all) = rod.solve(&rod.load, tolerance, 1000);
        assert_eq!(ending, Ending::Converged);
        assert_eq!(all.iter().position(|&residual| residual <= tolerance), Some(all.len() - 1));
        assert!(rod.error() < 10.0 * tolerance, "{}", rod.error());

        assert_eq!(rod.solve(&rod.load, tolerance, 5), (Ending::IterationLimit, all[..5].into()));
        assert_eq!(rod.solve(&rod.load, tolerance, 0), (Ending::IterationLimit, vec![]));
        assert_eq!(rod.solve(&(&rod.load * 0.0), tolerance, 9), (Ending::Converged, vec![]));
        let mut spoilt = rod.load.clone();
        spoilt[[20, 1, 1, 1]] = f64::NAN;
        assert_eq!(rod.solve(&spoilt, tolerance, 9), (Ending::NotFinite, vec![]));
        assert_eq!(rod.solve(&rod.load, tolerance, all.len() as u32), (Ending::Converged, all));
        assert_eq!(rod.solve(&rod.load, 0.0, 100_000).0, Ending::Converged);
        assert!(rod.error() < 10.0 * tolerance, "{}", rod.error());
    }
}

#[test]
fn the_sizes_of_a_and_b_do_not_matter_and_an_operator_that_overflows_ends_the_loop() {
    let session = any_target().open().unwrap();
    for size in [1e-20, 1e20] {
        let rod = Rod::scaled(&session, 5, Format::F32, size);
        assert_eq!(rod.solve(&rod.load, 0.0, 999).0, Ending::Converged);
        assert!(rod.error() < 1e-4, "{size:e}: {}", rod.error());
    }
    let mut rod = Rod::new(&session, 5, Format::F32);
    let exact = rod.exact.clone();
    for size in [1e-30, 1e30] {
        rod.exact = &exact * size;
        assert_eq!(rod.solve(&(&rod.load * size), 1e-5, 99).0, Ending::Converged);
        assert!(rod.error() < 1e-4, "{size:e}: {}", rod.error());
    }
    // The first residual is finite, since X is 0. A later one is not.
    rod.fields.write(&rod.factor, &Array4::from_elem(exact.dim(), 3e38)).unwrap();
    let (ending, residuals) = rod.solve(&(&exact * &exact), 1e-5, 99);
    assert_eq!(ending, Ending::NotFinite);
    assert_eq!(residuals.iter().position(|it| !it.is_finite()), Some(residuals.len() - 1));
}

#[test]
fn solvers_take_turns_on_a_session_and_one_that_starts_from_its_solution_has_nothing_to_do() {
    let session = any_target().open().unwrap();
    let rods = [3, 4].map(|elements| Rod::new(&session, elements, Format::F64));
    for rod in &rods {
        assert_eq!(rod.solve(&rod.load, 1e-12, 99).0, Ending::Converged);
    }
    for rod in &rods {
        let outcome = rod.solver.solve(1e-10, 99, |_, _| ()).unwrap();
        assert_eq!((outcome.ending, outcome.iterations), (Ending::Converged, 0));
        assert!(rod.error() < 1e-11, "{}", rod.error());
    }
}

#[test]
fn a_system_of_no_elements_is_solved_at_once() {
    let rod = Rod::new(&any_target().open().unwrap(), 0, Format::F64);
    assert_eq!(rod.solve(&rod.load, 1e-9, 9), (Ending::Converged, vec![]));
}
