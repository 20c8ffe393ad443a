use std::collections::BTreeSet;

use komorebi::{
    Fidelity, Format, Layout, Load, Session,
    ndarray::{Array2, ArrayD},
    ops::{Blocking, Candidate, Matmul, Plan},
};
use test_support::{PATIENCE, Random, call};

use super::reference::*;

#[derive(Clone, Copy, Debug)]
struct Case {
    lengths: [usize; 3],
    formats: [Format; 3],
    fidelity: Fidelity,
    alpha: f32,
    beta: f32,
    transposes: [bool; 2],
    batches: Option<usize>,
    batched: [bool; 2],
    cores: Option<usize>,
}

impl Case {
    fn plain(lengths: [usize; 3]) -> Self {
        Self {
            lengths,
            formats: [Format::Bf16, Format::Bf16, Format::F32],
            fidelity: Fidelity::HiFi4,
            alpha: 1.0,
            beta: 0.0,
            transposes: [false; 2],
            batches: None,
            batched: [false; 2],
            cores: None,
        }
    }

    fn random(random: &mut Random) -> Self {
        let batches = pick(random, &[None, None, Some(2)]);
        Self {
            lengths: [(); 3].map(|()| {
                let most = pick(random, &[20, 70, 170]);
                1 + random.below(most)
            }),
            formats: [(); 3].map(|()| pick(random, &FORMATS)),
            fidelity: pick(
                random,
                &[
                    Fidelity::HiFi4,
                    Fidelity::HiFi4,
                    Fidelity::HiFi3,
                    Fidelity::HiFi2,
                    Fidelity::LoFi,
                ],
            ),
            alpha: pick(random, &[1.0, 1.0, -0.7]),
            beta: pick(random, &[0.0, 0.0, 1.0, 1.3]),
            transposes: [(); 2].map(|()| random.below(3) == 0),
            batches,
            batched: [(); 2].map(|()| batches.is_some() && random.below(3) > 0),
            cores: pick(random, &[None, Some(1), Some(3), Some(7), Some(12)]),
        }
    }

    fn plan(&self, session: &Session) -> Matmul {
        let [m, k, n] = self.lengths;
        let mut builder = Matmul::builder(m, k, n)
            .formats(self.formats[0], self.formats[1])
            .output_format(self.formats[2])
            .fidelity(self.fidelity)
            .alpha(self.alpha)
            .beta(self.beta)
            .transpose_a(self.transposes[0])
            .transpose_b(self.transposes[1]);
        if let Some(count) = self.batches {
            builder = builder.batches(count);
        }
        if let Some(cores) = self.cores {
            builder = builder.cores(cores);
        }
        builder.plan(session).unwrap()
    }

    /// Runs each plan twice in one load, from a core on. What must not be read is NaN.
    fn check(&self, random: &mut Random, plans: &[Matmul], first_core: usize) {
        let (session, [m, k, n]) = (plans[0].session(), self.lengths);
        let mut operand =
            |mut shape: [usize; 2], transposed: bool, batched: bool, format, read: bool| {
                shape.rotate_left(transposed.into());
                let shape: Vec<_> =
                    self.batches.filter(|_| batched).into_iter().chain(shape).collect();
                let values = numbers(random, &shape);
                let tensor = with_bad_padding(session, &values, format, Layout::Tile);
                if !read {
                    let nans = vec![0xFF; tensor.pages() * tensor.page_bytes()];
                    tensor.write_pages(0, &nans).unwrap();
                }
                let values = if read { tensor.read().unwrap() } else { ArrayD::zeros(shape) };
                (tensor, values)
            };
        let Self { transposes, batched, formats, alpha, beta, .. } = *self;
        let (a, a_values) = operand([m, k], transposes[0], batched[0], formats[0], alpha != 0.0);
        let (b, b_values) = operand([k, n], transposes[1], batched[1], formats[1], alpha != 0.0);
        let (c, c_values) = operand([m, n], false, true, formats[2], beta != 0.0);
        let old_c = c.read_pages(0..c.pages()).unwrap();
        let error = product_error(self.fidelity, [formats[0], formats[1]]);
        let expect = |batch| {
            let a = matrix(&a_values, batch, transposes[0]);
            let b = matrix(&b_values, batch, transposes[1]);
            let addend = &matrix(&c_values, batch, false) * f64::from(beta);
            Expected::product((alpha.into(), a, b), &addend, error, formats[2])
        };
        let expected: Vec<_> = (0..self.batches.unwrap_or(1)).map(expect).collect();

        for plan in plans {
            let context = format!("{self:?} with {:?}", plan.candidate());
            let program = plan.program().on(first_core..first_core + plan.cores());
            let run = session.load(&program).unwrap();
            let results = [(); 2].map(|()| {
                c.write_pages(0, &old_c).unwrap();
                let ran = call(&run, plan.command(&a, &b, &c).unwrap());
                ran.unwrap_or_else(|error| panic!("{context}: {error}"));
                c.read().unwrap()
            });
            run.stop().unwrap();
            for (batch, expected) in expected.iter().enumerate() {
                assert_eq!(expected.mistake(matrix(&results[0], batch, false)), None, "{context}");
            }
            assert!(results[0] == results[1], "{context} differs the second time");
        }
    }
}

fn all_ways(plan: &Matmul) -> Vec<Matmul> {
    plan.candidates().iter().map(|candidate| plan.with(candidate).unwrap()).collect()
}

#[test]
fn products_of_odd_shapes_and_all_settings_are_within_the_bound() {
    let (session, mut random) = (session(), Random(1));
    for _ in 0..24 {
        let case = Case::random(&mut random);
        let plan = case.plan(&session);
        let candidates = plan.candidates();
        let other = plan.with(&candidates[random.below(candidates.len())]).unwrap();
        case.check(&mut random, &[plan, other], 0);
    }
}

#[test]
fn every_candidate_is_within_the_bound() {
    let (session, mut random) = (session(), Random(2));
    let (mut names, mut kept) = (BTreeSet::new(), false);
    for case in [
        Case { cores: Some(8), ..Case::plain([150, 530, 131]) },
        Case { cores: Some(2), transposes: [true; 2], beta: 0.5, ..Case::plain([130, 545, 70]) },
        Case { cores: Some(12), alpha: 2.0, ..Case::plain([9, 300, 260]) },
        Case { cores: Some(7), ..Case::plain([260, 140, 5]) },
        Case { cores: Some(1), ..Case::plain([40, 140, 100]) },
    ] {
        let ways = all_ways(&case.plan(&session));
        let family = |way: &Matmul| way.candidate().name.split('-').next().unwrap().to_owned();
        names.extend(ways.iter().map(family).filter(|family| family != "mma"));
        kept |= ways.iter().any(|way| way.candidate().launch.keeps_left);
        case.check(&mut random, &ways, 0);
    }
    assert_eq!(Vec::from_iter(names), ["multicast", "panels", "registers", "split"]);
    assert!(kept);
}

#[test]
fn a_lattice_makes_several_passes_when_l1_is_short() {
    let (session, mut random) = (session(), Random(3));
    let words = (session.buffer_bytes() - 150_000) / 4;
    let _taken = session.zeros_in([1, words], Format::U32, Layout::Sharded).unwrap();
    let case = Case { cores: Some(8), ..Case::plain([300, 130, 400]) };
    let plan = case.plan(&session).choose("multicast-2x2").unwrap();
    let Blocking { panels, lattice, .. } = plan.candidate().launch;
    assert!(lattice == Some([2, 4]) && panels != [2, 4], "{panels:?} on {lattice:?}");
    case.check(&mut random, &[plan], 0);
}

#[test]
fn a_program_works_on_any_range_of_cores() {
    let (session, mut random) = (session(), Random(4));
    let case = Case { cores: Some(7), ..Case::plain([40, 200, 70]) };
    let plan = case.plan(&session);
    let mut ways = all_ways(&plan);
    ways.retain(|way| !way.candidate().name.starts_with("registers"));
    assert!(ways.iter().any(|way| way.candidate().launch.lattice == Some([2, 3])));
    for first_core in [1, 3, 4] {
        case.check(&mut random, &ways, first_core);
    }
}

#[test]
fn with_nothing_to_sum_the_result_is_beta_c() {
    let (session, mut random) = (session(), Random(5));
    for (lengths, alpha) in
        [([33, 0, 40], 1.0), ([33, 50, 40], 0.0), ([0, 5, 7], 1.0), ([7, 5, 0], 1.0), ([0; 3], 1.0)]
    {
        for beta in [0.0, -2.0] {
            let case = Case { alpha, beta, ..Case::plain(lengths) };
            case.check(&mut random, &[case.plan(&session)], 0);
        }
    }
    let case = Case { batches: Some(0), batched: [true, false], ..Case::plain([3, 4, 5]) };
    case.check(&mut random, &[case.plan(&session)], 0);
}

#[test]
fn every_mix_of_empty_thin_and_long_sides_can_be_planned() {
    let (session, mut random) = (session(), Random(6));
    for _ in 0..300 {
        let [m, k, n] = [(); 3].map(|()| pick(&mut random, &[0, 1, 15, 257, 3000]));
        let format = pick(&mut random, &[Format::Bf16, Format::Bfp4, Format::F32, Format::F64]);
        let mut builder = Matmul::builder(m, k, n).format(format);
        builder = builder.batches(pick(&mut random, &[0, 1, 40]));
        if random.below(2) == 0 {
            builder = builder.cores(1 + random.below(12));
        }
        let plan = builder.transpose_b(random.below(2) == 0).plan(&session).unwrap();
        assert!(plan.candidates().contains(plan.candidate()));
    }
}

#[test]
fn two_products_share_a_run_and_one_feeds_the_other() {
    let session = session();
    let a = Array2::from_shape_fn((40, 40), |(i, j)| ((i * 3 + j * j) % 3) as f32 - 1.0);
    let tensor = session.tensor(&a, Format::Bf16).unwrap();
    let first = Matmul::of(&tensor, &tensor).unwrap().cores(4).plan(&session).unwrap();
    let second = Matmul::builder(40, 40, 40).output_format(Format::F32).cores(3);
    let second = second.plan(&session).unwrap();
    let (square, cube) = (first.output().unwrap(), second.output().unwrap());
    let run = session.load(Load::new(first.program()).and(&second.program().on(5..8))).unwrap();
    let squared = run.submit(first.command(&tensor, &tensor, &square).unwrap()).unwrap();
    run.submit(second.command(&square, &tensor, &cube).unwrap().after(squared)).unwrap();
    run.drain(PATIENCE).unwrap();
    assert_eq!(cube.read::<f32, _>().unwrap(), a.dot(&a).dot(&a));
}

#[test]
fn what_does_not_suit_a_plan_is_refused_with_both_sides_named() {
    let session = session();
    let zeros = |shape: &[usize], format| session.zeros(shape, format).unwrap();
    let (a, b) = (zeros(&[3, 4], Format::Bf16), zeros(&[5, 6], Format::Bf16));
    let square = zeros(&[4, 4], Format::Bf16);
    let builder = || Matmul::builder(4, 4, 4);
    let plan = builder().plan(&session).unwrap();
    let other = Matmul::builder(400, 400, 400).plan(&session).unwrap();
    let short = Matmul::builder(4, 4, 4).format(Format::F32).layouts([Layout::ShortTile(4); 3]);
    let refusals = [
        (short.plan(&session).unwrap().with_shape(4, 5, 4).err(), "B of 5 rows cannot be in"),
        (plan.with_shape(usize::MAX, 1, 1).err(), "in parts"),
        (Matmul::of(&a, &b).err(), "[3, 4] cannot multiply B of shape [5, 6]"),
        (Matmul::of(&zeros(&[4], Format::Bf16), &square).err(), "two axes"),
        (plan.run(&square, &b).err(), "B must be [4, 4] of bf16 in `Layout::Tile`, and is [5, 6]"),
        (plan.run(&zeros(&[4, 4], Format::F32), &square).err(), "and is [4, 4] of f32"),
        (plan.command(&square, &square, &square).err(), "overwritten while it is read"),
        (builder().format(Format::F64).tf32().plan(&session).err(), "has no f64"),
        (builder().formats(Format::F32, Format::F64).plan(&session).err(), "all three in f64"),
        (builder().format(Format::I32).plan(&session).err(), "cannot compute in i32"),
        (builder().layouts([Layout::ShortTile(4); 3]).plan(&session).err(), "on the matrix unit"),
        (builder().layouts([Layout::ShortTile(2); 3]).plan(&session).err(), "hold all the rows"),
        (builder().alpha(f32::NAN).plan(&session).err(), "alpha cannot be `NaN`"),
        (builder().cores(0).plan(&session).err(), "give 1 to 12"),
        (builder().cores(13).plan(&session).err(), "give 1 to 12"),
        (builder().batches(usize::MAX).plan(&session).err(), "in parts"),
        (Matmul::builder(usize::MAX, 0, usize::MAX).plan(&session).err(), "in parts"),
        (plan.choose("quick").err(), "this plan has registers-1x8"),
        (plan.with(other.candidate()).err(), "for other shapes"),
    ];
    for (error, words) in refusals {
        let message = error.map(|error| error.to_string()).unwrap_or_default();
        assert!(message.contains(words), "`{message}` lacks `{words}`");
    }
}

#[test]
fn a_candidate_comes_back_from_json_unchanged() {
    let plan = Matmul::builder(300, 300, 300).plan(&session()).unwrap();
    for candidate in plan.candidates() {
        let text = serde_json::to_string(&candidate).unwrap();
        let back: Candidate<Blocking> = serde_json::from_str(&text).unwrap();
        assert_eq!(plan.with(&back).unwrap().candidate(), &candidate);
    }
}

#[test]
fn a_gpus_own_candidates_are_within_the_bound_and_no_other_target_has_them() {
    let (session, mut random) = (session(), Random(9));
    let plain = |lengths| Case { cores: Some(2), ..Case::plain(lengths) };
    let (formats, batches) = ([Format::Bf16; 3], Some(2));
    for (case, name) in [
        (plain([140, 395, 130]), "mma-4x4"),
        (Case { formats, beta: 1.3, ..plain([530, 32, 70]) }, "mma-2x2"),
        (Case { transposes: [true; 2], alpha: -0.7, beta: 1.0, ..plain([130, 77, 70]) }, "mma-4x2"),
        (Case { formats, batches, batched: [true; 2], ..plain([40, 9, 70]) }, "mma-2x2"),
    ] {
        let plan = case.plan(&session).choose(name);
        assert_eq!(plan.is_ok(), session.cuda_architecture().is_some(), "{name}");
        plan.into_iter().for_each(|plan| case.check(&mut random, &[plan], 1));
    }
}
