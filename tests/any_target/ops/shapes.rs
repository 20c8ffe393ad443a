//! One loaded program, for many shapes and groups of cores.

use std::{collections::BTreeSet, ops::Range};

use komorebi::{
    Command, Format, Layout, Load, Run, Session, Tensor,
    ndarray::{Array1, Array2},
    ops::{Elementwise, Gemv, Matmul, Plan, Weights},
};
use test_support::{Random, any_target, call};

use super::reference::*;

/// Runs a command on an output of NaN, and compares the result.
fn check(run: &Run, command: Command, output: &Tensor, expected: &Array2<f32>, context: &str) {
    output.write_pages(0, &vec![0xFF; output.pages() * output.page_bytes()]).unwrap();
    call(run, command).unwrap_or_else(|error| panic!("{context}: {error}"));
    assert!(output.read::<f32, _>().unwrap() == *expected, "{context}");
}

fn group(random: &mut Random, cores: usize) -> Range<usize> {
    let first = random.below(cores);
    first..first + 1 + random.below(cores - first)
}

#[test]
fn one_matmul_program_runs_each_candidate_of_other_shapes_on_any_group() {
    let (session, mut random) = (session(), Random(1));
    let plan = |[m, k, n]: [usize; 3], format| {
        let builder = Matmul::builder(m, k, n).format(format).output_format(Format::F32);
        builder.cores(12).plan(&session).unwrap()
    };
    let mut kinds = BTreeSet::new();
    for first in [
        plan([200, 130, 260], Format::Bf16).choose("multicast-2x2").unwrap(),
        plan([40, 600, 70], Format::Bf16).choose("split-2x4").unwrap(),
        plan([64, 64, 64], Format::Bf16),
        plan([200, 70, 200], Format::F32),
    ] {
        let format = if first.candidate().name == "vectors" { Format::F32 } else { Format::Bf16 };
        let run = session.load(first.program()).unwrap();
        for [m, k, n] in
            [[40, 270, 70], [65, 97, 33], [3, 0, 40], [100, 140, 420], [0, 5, 5], [1, 330, 9]]
        {
            let (a, b) = (integers(&mut random, [m, k]), integers(&mut random, [k, n]));
            let [on_a, on_b] = [&a, &b].map(|values| session.tensor(values, format).unwrap());
            let shaped = first.with_shape(m, k, n).unwrap();
            let (c, expected) = (shaped.output().unwrap(), a.dot(&b));
            for way in shaped.candidates() {
                let command = shaped.with(&way).unwrap().command(&on_a, &on_b, &c).unwrap();
                // A lattice on a part of the cores leaves their buffers out of step with the rest.
                for cores in [4..12, group(&mut random, 12), 0..12] {
                    let context = format!("{m} x {k} x {n} on {cores:?} with {way:?}");
                    check(&run, command.clone().cores(cores), &c, &expected, &context);
                }
                kinds.extend(way.launch.lattice.map(|_| "lattice"));
                kinds.extend((way.launch.split > 1).then_some("split"));
                kinds.extend(way.launch.keeps_left.then_some("kept"));
            }
        }
        run.stop().unwrap();
    }
    assert_eq!(Vec::from_iter(kinds), ["kept", "lattice", "split"]);
}

/// Weights of small integers, some tokens for them, and the answer.
fn layer(
    session: &Session,
    random: &mut Random,
    [tokens, k, n]: [usize; 3],
    (format, has_bias): (Format, bool),
) -> (Weights, Array2<f32>, Array2<f32>) {
    let (w, x) = (integers(random, [n, k]), integers(random, [tokens, k]));
    let bias = Array1::from_shape_fn(n, |j| if has_bias { j as f32 } else { 0.0 });
    let weights = Weights::pack(session, &w, format).unwrap();
    let weights = if has_bias { weights.with_bias(&bias).unwrap() } else { weights };
    let expected = x.dot(&w.t()) + bias;
    (weights, x, expected)
}

#[test]
fn one_gemv_program_runs_other_layers_and_tokens_on_any_group() {
    let (session, mut random) = (session(), Random(2));
    for (format, height, most) in
        [(Format::Bf16, Layout::Tile, 35), (Format::F32, Layout::ShortTile(4), 4)]
    {
        let (weights, ..) = layer(&session, &mut random, [3, 64, 96], (format, false));
        let builder = Gemv::builder(&weights, 3).output_format(Format::F32).layout(height);
        let first = builder.cores(5).plan(&session).unwrap();
        let run = session.load(first.program()).unwrap();
        for (shape, bias) in [([1, 530, 20], true), ([most, 40, 250], false), ([2, 0, 40], true)] {
            let (weights, x, expected) = layer(&session, &mut random, shape, (format, bias));
            let plan = first.with_shape(&weights, shape[0]).unwrap();
            let split = plan.candidates().into_iter().max_by_key(|way| way.launch.split).unwrap();
            let plan = plan.with(&split).unwrap();
            let (x, y) = (plan.input(&x).unwrap(), plan.output().unwrap());
            for cores in [0..5, 1..4, 2..3] {
                let context = format!("{shape:?} of {format} on {cores:?} with {split:?}");
                check(&run, plan.command(&x, &y).unwrap().cores(cores), &y, &expected, &context);
            }
        }
        run.stop().unwrap();
    }
}

#[test]
fn a_models_gemvs_are_one_program_on_all_cores() {
    let (session, mut random) = (any_target().open().unwrap(), Random(3));
    let shapes = [
        [576, 960],
        [576, 576],
        [576, 3072],
        [1536, 576],
        [576, 192],
        [64, 1536],
        [32, 64],
        [100, 33],
    ];
    let layers = shapes.map(|[k, n]| {
        let (weights, x, expected) =
            layer(&session, &mut random, [1, k, n], (Format::Bf16, n < 600));
        let plan = Gemv::builder(&weights, 1).output_format(Format::F32).cores(session.cores());
        let plan = plan.plan(&session).unwrap();
        // A GPU's own kernels are compiled for one or two tiles of Y.
        (plan.choose("mma-1x1").unwrap_or(plan), x, expected)
    });
    let run = session.load(layers[0].0.program()).unwrap();
    for (plan, x, expected) in &layers {
        let (x, y) = (plan.input(x).unwrap(), plan.output().unwrap());
        assert_eq!(plan.cores(), session.cores());
        check(&run, plan.command(&x, &y).unwrap(), &y, expected, &plan.key());
    }
}

#[test]
fn one_elementwise_program_runs_any_shape_and_layout() {
    let (session, mut random) = (session(), Random(4));
    let plan = |x: &Tensor| Elementwise::builder(x).cores(3).plan(&session).unwrap();
    let run = session.load(plan(&session.zeros([1], Format::F32).unwrap()).program()).unwrap();
    for (shape, layout) in
        [([70, 33], Layout::Tile), ([3, 1100], Layout::Row), ([2, 99], Layout::ShortTile(1))]
    {
        let values = integers(&mut random, shape);
        let x = session.tensor_in(&values, Format::F32, layout).unwrap();
        let (plan, cores) = (plan(&x), group(&mut random, 3));
        let y = plan.output().unwrap();
        call(&run, plan.fill(0.0, &y).unwrap().arg("value", 0.25)).unwrap();
        call(&run, plan.axpy(1.0, &x, &y).unwrap().arg("alpha", 3.0).cores(cores)).unwrap();
        assert_eq!(y.read::<f32, _>().unwrap(), values * 3.0 + 0.25, "{x:?}");
    }
}

#[test]
fn a_fill_rounds_a_value_that_is_given_later_as_a_write_does() {
    let session = session();
    let y = session.zeros([1], Format::Bf16).unwrap();
    let plan = Elementwise::builder(&y).plan(&session).unwrap();
    let run = session.load(plan.program()).unwrap();
    for bits in [0x3F80_8000, 0x3F81_8000, 0xBF80_8001, 0x7F80_0000, 0x7FFF_FFFF] {
        let value = f32::from_bits(bits);
        call(&run, plan.fill(0.0, &y).unwrap().arg("value", value)).unwrap();
        let written = session.tensor(&[value][..], Format::Bf16).unwrap();
        assert_eq!(
            y.read_pages(0..1).unwrap()[..2],
            written.read_pages(0..1).unwrap()[..2],
            "{bits:x}"
        );
    }
}

#[test]
fn a_plan_leaves_l1_for_the_largest_arguments_and_takes_a_stored_candidate_that_does_not() {
    let (session, mut random) = (session(), Random(5));
    let leave = |bytes: usize| {
        let words = (session.buffer_bytes() - bytes) / 4;
        session.zeros_in([1, words], Format::U32, Layout::Sharded).unwrap()
    };
    let plan = || {
        let builder = Matmul::builder(128, 512, 64).output_format(Format::F32);
        builder.cores(1).plan(&session).unwrap()
    };
    // Two steps of 16 x (4 + 2) tiles, and two blocks of C.
    let (stored, needs) = (plan().choose("registers-4x2").unwrap().candidate().clone(), 448 << 10);
    assert_eq!(stored.launch.step, 16);
    let _taken = leave(needs + (15 << 10));
    assert!(!plan().candidates().contains(&stored));

    let plan = plan().with(&stored).unwrap();
    let (a, b) = (integers(&mut random, [128, 512]), integers(&mut random, [512, 64]));
    let [on_a, on_b] = [&a, &b].map(|values| session.tensor(values, Format::Bf16).unwrap());
    let (run, c) = (session.load(Load::new(plan.program())).unwrap(), plan.output().unwrap());
    check(&run, plan.command(&on_a, &on_b, &c).unwrap(), &c, &a.dot(&b), "the stored candidate");
}
