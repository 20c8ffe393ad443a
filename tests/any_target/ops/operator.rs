//! Every candidate is held to this: an element of C is within `(terms + 3) u S` of the exact answer,
//! where `terms` counts its row of A, `u` is the format's roundoff, and `S` sums the magnitudes.

use komorebi::{
    Format, Layout, Load, Run, Session,
    ndarray::{Array2, ArrayView2, array, s},
    ops::{Aim, Operator, OperatorMetadata, OperatorMethod, Plan, Tuner, Verdict, View},
};
use test_support::{PATIENCE, Random, any_target, call};

use super::exact::{dot, numbers, roundoff};

struct Case {
    a: Array2<f64>,
    alpha: f64,
    beta: f64,
    format: Format,
}

impl Case {
    fn builder(&self, n: usize) -> komorebi::ops::OperatorBuilder {
        Operator::builder(&self.a, n).alpha(self.alpha).beta(self.beta).format(self.format)
    }

    /// An old C, which is NaN if it must not be read.
    fn old(&self, random: &mut Random, shape: [usize; 2]) -> Array2<f64> {
        numbers(random, shape, self.format) * if self.beta == 0.0 { f64::NAN } else { 1.0 }
    }

    fn check(&self, b: ArrayView2<'_, f64>, old: ArrayView2<'_, f64>, c: ArrayView2<'_, f64>) {
        assert_eq!(c.dim(), old.dim());
        for (row, entries) in self.a.rows().into_iter().enumerate() {
            let terms = entries.iter().map(|entry| entry * self.alpha).enumerate();
            let terms: Vec<_> = terms.filter(|term| term.1 != 0.0).collect();
            for (column, found) in c.row(row).iter().enumerate() {
                let last = (self.beta != 0.0).then(|| (self.beta, old[[row, column]]));
                let (exact, weight) =
                    dot(terms.iter().map(|&(l, value)| (value, b[[l, column]])).chain(last));
                let bound = (terms.len() + 3) as f64 * roundoff(self.format) * weight;
                assert!((found - exact).abs() <= bound, "[{row}, {column}]: {found}, not {exact}");
            }
        }
    }

    /// Applies a loaded plan to `n` new columns. In rows, B and C are views in the middle of tensors.
    fn try_on(&self, plan: &Operator, run: &Run, random: &mut Random, n: usize) {
        let (m, k) = self.a.dim();
        let cores = 0..1 + random.below(plan.candidate().cores);
        if plan.metadata().panels {
            let (b, old) = (numbers(random, [k, n], self.format), self.old(random, [m, n]));
            let c = plan.upload(&old).unwrap();
            call(run, plan.command(&plan.upload(&b).unwrap(), &c).unwrap().cores(cores)).unwrap();
            let found = plan.download(&c).unwrap();
            return self.check(b.view(), old.view(), found.slice(s![.., ..n]));
        }
        let mut frame = |rows: usize| {
            let (top, left) = (random.below(3), 16 * random.below(3));
            (top..top + rows, left..left + n, [top + rows + 1, left + n + random.below(20)])
        };
        let ((b_rows, b_columns, b_shape), (rows, columns, shape)) = (frame(k), frame(m));
        let (b, mut old) = (numbers(random, b_shape, self.format), Array2::from_elem(shape, 7.0));
        let inside = s![rows.clone(), columns.clone()];
        old.slice_mut(inside).assign(&self.old(random, [m, n]));
        let c = plan.upload(&old).unwrap();
        let b_view = View::of(&plan.upload(&b).unwrap()).rows(b_rows.clone());
        let views = (b_view.columns(b_columns.clone()), View::of(&c).rows(rows).columns(columns));
        call(run, plan.command(views.0, views.1).unwrap().cores(cores)).unwrap();
        let mut found: Array2<f64> = c.read().unwrap();
        self.check(b.slice(s![b_rows, b_columns]), old.slice(inside), found.slice(inside));
        found.slice_mut(inside).fill(7.0);
        assert!(found.iter().all(|&value| value == 7.0), "something outside the view was written");
    }
}

fn load(session: &Session, plan: &Operator) -> Run {
    session.load(Load::new(plan.program()).deadline(PATIENCE)).unwrap()
}

fn sparse(random: &mut Random, shape: [usize; 2]) -> Array2<f64> {
    let kept = 1 + random.below(4);
    Array2::from_shape_simple_fn(shape, || if random.below(4) < kept { random.real() } else { 0.0 })
}

/// It has a zero row and column, equal rows, ones, and pairs that rows weigh alike.
fn awkward(random: &mut Random) -> Array2<f64> {
    let mut a = sparse(random, [11, 7]);
    a.slice_mut(s![..5, ..4]).assign(&array![
        [0.3, 0.3, 1.0, -1.0],
        [-0.7, -0.7, -1.0, 1.0],
        [-1.0, 0.0, 0.1, -0.1],
        [0.0, 0.0, 0.0, 0.0],
        [1e-20, 3e20, 0.0, 1.0],
    ]);
    a.slice_mut(s![3, ..]).fill(0.0);
    a.column_mut(5).fill(0.0);
    let second = a.row(1).to_owned();
    a.row_mut(9).assign(&second);
    a
}

#[test]
fn every_candidate_is_within_the_bound_on_views_panels_and_any_cores() {
    let (session, mut random) = (any_target().open().unwrap(), Random(1));
    let mut methods = Vec::new();
    for (format, panels, alpha, beta) in
        [(Format::F32, false, 1.0, -0.3), (Format::F64, true, -1.0, 0.0)]
    {
        let case = Case { a: awkward(&mut random), alpha, beta, format };
        let plan = case.builder(1000).panels(panels).cores(5).plan(&session).unwrap();
        for candidate in plan.candidates() {
            let plan = plan.with(&candidate).unwrap();
            let run = load(&session, &plan);
            for n in [0, 1, 17, 1000, 2 * plan.metadata().item_columns + 3] {
                case.try_on(&plan, &run, &mut random, n);
            }
            methods.push(candidate.launch.method);
        }
    }
    use OperatorMethod::{Looped, Pattern, Tensix, Unrolled};
    assert!([Unrolled, Pattern, Looped, Tensix].iter().all(|method| methods.contains(method)));
}

#[test]
fn the_looped_kernels_are_within_the_bound_for_any_shape_even_an_empty_one() {
    let (session, mut random) = (any_target().open().unwrap(), Random(2));
    for turn in 0..60 {
        let (format, panels, name) = [
            (Format::F64, false, "looped"),
            (Format::F64, true, "looped"),
            (Format::F32, false, "looped"),
            (Format::F32, true, "looped"),
            (Format::F32, false, "tensix"),
        ][turn % 5];
        let mut shape = [1 + random.below(12), 1 + random.below(12)];
        match turn / 5 {
            0 => shape[0] = 0,
            1 | 2 => shape[1] = 0,
            _ => {}
        }
        let alpha = if matches!(turn / 5, 3 | 4) { 0.0 } else { 3.0 * random.real() };
        let beta = if turn / 5 % 2 == 0 { 0.0 } else { random.real() };
        let case = Case { a: sparse(&mut random, shape), alpha, beta, format };
        let (n, cores) = (1 + random.below(1500), 1 + random.below(9));
        let plan = case.builder(n).panels(panels).cores(cores).plan(&session).unwrap();
        let plan = plan.choose(name).unwrap();
        case.try_on(&plan, &load(&session, &plan), &mut random, n);
    }
}

#[test]
fn an_all_zero_operator_gives_beta_c_and_never_reads_b() {
    let session = any_target().open().unwrap();
    let plan =
        Operator::builder(&Array2::<f32>::zeros((2, 3)), 5).beta(2.0).plan(&session).unwrap();
    for candidate in plan.candidates() {
        let b = plan.upload(&Array2::from_elem((3, 5), f32::NAN)).unwrap();
        let c = plan.upload(&Array2::from_elem((2, 5), 1.5)).unwrap();
        plan.with(&candidate).unwrap().run_into(&b, &c).unwrap();
        assert_eq!(plan.download::<f32>(&c).unwrap(), Array2::from_elem((2, 5), 3.0));
    }
}

#[test]
fn one_loaded_kernel_serves_every_operator_of_its_pattern_and_no_other() {
    let (session, mut random) = (any_target().open().unwrap(), Random(3));
    let first = Case { a: awkward(&mut random), alpha: 0.5, beta: 1.0, format: Format::F32 };
    let builder = first.builder(700).panels(true).bake_columns(true).cores(3);
    let baked = builder.plan(&session).unwrap();
    assert!(baked.with_matrix(&first.a).unwrap_err().to_string().contains("a_in_buffer"));

    let plan = builder.a_in_buffer(true).plan(&session).unwrap();
    assert_eq!(plan.candidate().launch.method, OperatorMethod::Pattern);
    let run = load(&session, &plan);
    for _ in 0..4 {
        let a = first.a.mapv(|entry| f64::from(entry != 0.0)) * sparse(&mut random, [11, 7]);
        let other = plan.with_matrix(&a).unwrap();
        assert_eq!(other.source(), plan.source());
        Case { a, ..first }.try_on(&other, &run, &mut random, 700);
    }
    let mut wider = first.a.clone();
    wider[[3, 2]] = 1.0;
    assert!(plan.with_matrix(&wider).unwrap_err().to_string().contains("entry [3, 2]"));
    let error = plan.with_matrix(first.a.t()).unwrap_err().to_string();
    assert!(error.contains("[11, 7]") && error.contains("[7, 11]"), "{error}");
    let [b, c] = [7, 11].map(|rows| plan.upload(&Array2::<f32>::zeros((rows, 3000))).unwrap());
    assert!(plan.command(&b, &c).unwrap_err().to_string().contains("700 columns baked in"));
}

#[test]
fn the_source_has_a_line_for_each_shared_term_and_none_for_a_zero() {
    let a = array![[1.25, 0.0, -1.25], [3.5, 0.0, -3.5], [1.25, 0.0, -1.25]];
    let source = Operator::builder(&a, 8).plan(&any_target().open().unwrap()).unwrap().source();
    assert_eq!(source.matches(" * x").count() + source.matches("fma(").count(), 2, "{source}");
    assert_eq!(source.matches("(b, ").count(), 2, "{source}");
    assert!(source.contains("V(3.5e0)") && source.contains("put(c, 2, c0)"), "{source}");
}

#[test]
fn metadata_survives_serde_and_its_candidate_can_be_chosen_again() {
    let session = any_target().open().unwrap();
    let plan = Operator::builder(&array![[1.0_f32, 2.0]], 5000).plan(&session).unwrap();
    let metadata = plan.choose("tensix").unwrap().metadata();
    let text = serde_json::to_string(&metadata).unwrap();
    let read: OperatorMetadata = serde_json::from_str(&text).unwrap();
    assert_eq!((read.item_columns, read.candidate.cores, read.entries), (1024, 5, 2));
    assert_eq!(plan.with(&read.candidate).unwrap().metadata(), metadata);
    let mut damaged = read.candidate;
    damaged.launch.item_bytes = 0;
    assert_eq!(plan.with(&damaged).unwrap_err().code(), "setting");
}

#[test]
fn the_tuner_finds_all_right_and_for_the_card_picks_the_one_that_a_card_runs() {
    let (session, folder) = (any_target().open().unwrap(), tempfile::tempdir().unwrap());
    let case = Case { a: awkward(&mut Random(1)), alpha: 1.0, beta: -0.3, format: Format::F32 };
    let plan = case.builder(1100).cores(2).plan(&session).unwrap();
    let tuner = || Tuner::new().records(folder.path()).repeats(1);
    let outcomes = tuner().tune(&plan).unwrap().outcomes;
    assert!(outcomes.len() >= 4);
    assert!(outcomes.iter().all(|one| matches!(one.verdict, Verdict::Timed(_))), "{outcomes:?}");
    let best = tuner().aim(Aim::Device).tune(&plan).unwrap().best.unwrap();
    assert_eq!(best.candidate().name, "tensix");
}

#[test]
fn a_c_too_large_for_the_hosts_caches_is_right_in_both_layouts() {
    let session = any_target().open().unwrap();
    let a = Array2::from_shape_fn((64, 1), |(row, _)| row as f64);
    let b = numbers(&mut Random(4), [1, 25_000], Format::F32);
    for panels in [false, true] {
        let plan = Operator::builder(&a, b.len()).panels(panels).plan(&session).unwrap();
        let c = plan.choose("looped").unwrap().run(&plan.upload(&b).unwrap()).unwrap();
        let c: Array2<f64> = plan.download(&c).unwrap();
        assert!([1, 37, 63].iter().all(|&row| c.row(row) == &b.row(0) * row as f64));
    }
}

#[test]
fn two_operators_can_feed_each_other_over_and_over() {
    let session = any_target().open().unwrap();
    let plan = Operator::builder(&array![[0.0, 2.0], [1.0, 0.0]], 9000).panels(true).cores(4);
    let plan = plan.plan(&session).unwrap().choose("looped").unwrap();
    let start = numbers(&mut Random(5), [2, 9000], Format::F64);
    let (x, y) = (plan.upload(&start).unwrap(), plan.output().unwrap());
    let there_and_back = [(&x, &y), (&y, &x)].map(|(b, c)| plan.command(b, c).unwrap().exclusive());
    plan.execute(there_and_back.iter().cycle().take(20).cloned()).unwrap();
    assert!(plan.download::<f64>(&x).unwrap() == start * 1024.0);
}

#[test]
fn two_parts_of_one_tensor_can_be_b_and_c() {
    let session = any_target().open().unwrap();
    let plan = Operator::builder(&array![[2.0, 1.0]], 2).plan(&session).unwrap();
    let values = array![[1.0, 2.0], [3.0, 4.0], [0.0, 0.0]];
    let both = session.tensor_in(&values, Format::F64, Layout::Row).unwrap();
    let part = |rows| View::of(&both).rows(rows);
    plan.choose("looped").unwrap().run_into(part(0..2), part(2..3)).unwrap();
    assert_eq!(plan.download::<f64>(&both).unwrap(), array![[1.0, 2.0], [3.0, 4.0], [5.0, 8.0]]);
    assert!(plan.command(part(0..2), part(1..2)).unwrap_err().to_string().contains("overwritten"));
}

#[test]
fn a_command_waits_for_the_one_before_it() {
    let session = any_target().open().unwrap();
    let plan = Operator::builder(&array![[2_f32]], 100).plan(&session).unwrap();
    let b = plan.upload(&Array2::<f32>::ones((1, 100))).unwrap();
    let (c, d) = (plan.output().unwrap(), plan.output().unwrap());
    plan.execute([plan.command(&b, &c).unwrap(), plan.command(&c, &d).unwrap()]).unwrap();
    assert_eq!(plan.download::<f32>(&d).unwrap(), Array2::from_elem((1, 100), 4.0));
}

#[test]
fn a_shared_sum_of_two_rows_does_not_overflow_where_the_products_fit() {
    let session = any_target().open().unwrap();
    let plan = Operator::builder(&array![[0.5, 0.5], [0.25, 0.25]], 1).plan(&session).unwrap();
    assert_eq!(plan.candidate().name, "unrolled");
    let c = plan.run(&plan.upload(&array![[f64::MAX], [f64::MAX]]).unwrap()).unwrap();
    assert_eq!(plan.download::<f64>(&c).unwrap(), array![[f64::MAX], [f64::MAX / 2.0]]);
}

#[test]
fn entries_in_any_order_give_the_kernel_of_their_dense_matrix() {
    let session = any_target().open().unwrap();
    let entries = [(1, 0, 1.5), (0, 1, -2.0), (1, 1, 4.0), (1, 0, 2.0), (1, 1, -4.0)];
    let sparse = Operator::from_entries([2, 2], entries, 9).plan(&session).unwrap();
    let dense = Operator::builder(&array![[0.0, -2.0], [3.5, 0.0]], 9).plan(&session).unwrap();
    assert_eq!(sparse.source(), dense.source());
}
