//! Every candidate is held to this: a point of W is within `(4 LX + 6) u S` of the exact answer,
//! where `u` is the format's roundoff and `S` sums the magnitudes of its products.

use komorebi::{
    Format, Load, Session,
    ndarray::{Array2, Array4, Array5, ShapeBuilder, s},
    ops::{Helmholtz, Plan, Tuner, Verdict},
};
use test_support::{PATIENCE, Random, any_target, call};

use super::exact::{elements_past_a_row, numbers, roundoff, sizes, spoil_padding};

/// Which of G's six goes with each pair of axes.
const FACTOR: [[usize; 3]; 3] = [[0, 3, 4], [3, 1, 5], [4, 5, 2]];

struct Case {
    d: Array2<f64>,
    u: Array4<f64>,
    g: Array5<f64>,
    mass: Array4<f64>,
    format: Format,
}

impl Case {
    fn new(random: &mut Random, elements: usize, lx: usize, format: Format) -> Self {
        let shape = [elements, lx, lx, lx];
        Self {
            d: numbers(random, [lx, lx], format),
            u: numbers(random, shape.set_f(lx.is_multiple_of(2)), format),
            g: numbers(random, [6, elements, lx, lx, lx].set_f(lx.is_multiple_of(3)), format),
            mass: numbers(random, shape, format),
            format,
        }
    }

    fn plan(&self, session: &Session) -> Helmholtz {
        let builder = Helmholtz::builder(&self.d, self.u.dim().0);
        builder.format(self.format).cores(2).plan(session).unwrap()
    }

    /// The operator without its mass, on what `of` makes of each number.
    fn apply(&self, of: fn(f64) -> f64) -> Vec<f64> {
        let (lx, points) = (self.d.nrows(), self.u.len());
        let [d, u, g] =
            [self.d.view().into_dyn(), self.u.view().into_dyn(), self.g.view().into_dyn()]
                .map(|array| Vec::from_iter(array.iter().copied().map(of)));
        // Each point on the line along an axis through `point`, with the entry of D that joins them.
        let line = |point: usize, axis: usize| {
            let (step, d) = (lx.pow(axis as u32), &d);
            let index = point / step % lx;
            (0..lx).map(move |l| (point - index * step + l * step, d[index * lx + l]))
        };
        let mut w = vec![0.0; points];
        for point in 0..points {
            let slopes = [0, 1, 2].map(|b| line(point, b).map(|(at, d)| d * u[at]).sum::<f64>());
            for (a, factors) in FACTOR.iter().enumerate() {
                let flux: f64 = (0..3).map(|b| g[factors[b] * points + point] * slopes[b]).sum();
                line(point, a).for_each(|(at, d)| w[at] += d * flux);
            }
        }
        w
    }

    /// Runs the candidates whose names are `wanted`, with a mass and without, and in place or not.
    /// Element 0 is NaN, as is all padding.
    fn check(mut self, session: &Session, wanted: fn(&str) -> bool) -> Vec<String> {
        self.u.slice_mut(s![0, .., .., ..]).fill(f64::NAN);
        let (plan, lx) = (self.plan(session), self.d.nrows());
        let (exact, weights) = (self.apply(|it| it), self.apply(f64::abs));
        // The reference rounds too.
        let bound = (4 * lx + 6) as f64 * (roundoff(self.format) + roundoff(Format::F64));
        let bare = plan.upload_factors(&self.g).unwrap();
        let massive = bare.clone().with_mass(plan.upload(&self.mass).unwrap());
        massive.g.iter().chain(&massive.mass).for_each(spoil_padding);
        let candidates =
            Vec::from_iter(plan.candidates().into_iter().filter(|it| wanted(&it.name)));
        for candidate in &candidates {
            let plan = plan.with(candidate).unwrap();
            let run = session.load(Load::new(plan.program()).deadline(PATIENCE)).unwrap();
            for (cores, factors) in [(2, &bare), (1, &massive)] {
                let u = plan.upload(&self.u).unwrap();
                spoil_padding(&u);
                let w = if (lx + cores) % 2 == 0 { u.clone() } else { plan.output().unwrap() };
                call(&run, plan.command(&u, factors, &w).unwrap().cores(0..cores)).unwrap();
                let w = plan.download::<f64>(&w).unwrap();
                let points = w.iter().zip(self.u.iter().zip(&self.mass)).enumerate();
                for (point, (found, (u, mass))) in points.skip(lx.pow(3)) {
                    let term = if factors.mass.is_some() { mass * u } else { 0.0 };
                    let (exact, weight) = (exact[point] + term, weights[point] + term.abs());
                    assert!(
                        (found - exact).abs() <= bound * weight,
                        "{candidate:?}, LX {lx}, {}, point {point}: {found}, not {exact}",
                        self.format
                    );
                }
            }
        }
        candidates.into_iter().map(|candidate| candidate.name).collect()
    }
}

#[test]
fn every_candidate_is_within_the_bound_for_each_lx_beside_nans() {
    let (session, mut random) = (any_target().open().unwrap(), Random(1));
    for (lx, format) in sizes() {
        let elements = elements_past_a_row(&mut random, lx);
        let names = Case::new(&mut random, elements, lx, format).check(&session, |_| true);
        assert!(!names.is_empty());
    }
}

#[test]
fn a_gpus_own_candidates_are_within_the_bound_and_no_other_target_has_them() {
    let (session, mut random) = (any_target().open().unwrap(), Random(2));
    let architecture = session.cuda_architecture();
    // A core takes more blocks than its ring holds.
    for (lx, elements, format) in [(8, 4, Format::F64), (3, 41, Format::F64), (9, 3, Format::F32)] {
        let case = Case::new(&mut random, elements, lx, format);
        let names = case.check(&session, |name| name == "mma" || name == "fma");
        let tensor_cores = format == Format::F64 && matches!(architecture, Some(80 | 90));
        let offered = [("mma", tensor_cores), ("fma", architecture.is_some())];
        assert_eq!(names, Vec::from_iter(offered.iter().filter(|it| it.1).map(|it| it.0)));
    }
}

#[test]
fn the_diagonal_is_what_the_operator_makes_of_each_point_alone() {
    let (session, mut random) = (any_target().open().unwrap(), Random(3));
    // Element e has a 1 at its point e.
    let mut case = Case::new(&mut random, 27, 3, Format::F64);
    case.u = Array4::from_shape_fn(case.u.dim(), |(e, k, j, i)| f64::from(e == 9 * k + 3 * j + i));
    let plan = case.plan(&session);
    let factors = plan.upload_factors(&case.g).unwrap().with_mass(plan.upload(&case.mass).unwrap());
    let w = plan.download::<f64>(&plan.run(&plan.upload(&case.u).unwrap(), &factors).unwrap());
    let errors = (w.unwrap() - plan.diagonal(&factors).unwrap()).abs() * case.u;
    assert!(errors.iter().all(|&error| error < 1e-14), "{errors}");
}

#[test]
fn no_elements_give_no_elements() {
    let case = Case::new(&mut Random(4), 0, 4, Format::F64);
    let plan = case.plan(&any_target().open().unwrap());
    let w = plan.run(&plan.upload(&case.u).unwrap(), &plan.upload_factors(&case.g).unwrap());
    assert_eq!(plan.download::<f64>(&w.unwrap()).unwrap().dim(), (0, 4, 4, 4));
}

#[test]
fn the_tuner_finds_all_candidates_right() {
    let (session, folder) = (any_target().open().unwrap(), tempfile::tempdir().unwrap());
    let plan = Case::new(&mut Random(5), 70, 5, Format::F64).plan(&session);
    let all = Tuner::new().records(folder.path()).repeats(1).tune(&plan).unwrap().outcomes;
    assert!(
        all.len() > 1 && all.iter().all(|it| matches!(it.verdict, Verdict::Timed(_))),
        "{all:?}"
    );
}
