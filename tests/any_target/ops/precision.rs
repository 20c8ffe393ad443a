//! Matmul and gemv in true f32 and f64, against products of whole numbers that an i128 holds exactly.

use komorebi::{
    Capability, Fidelity, Format, Layout, Session, Tensor,
    ndarray::{Array1, Array2, ArrayD, ArrayView2, Ix2, array},
    ops::{Gemv, Matmul, MatmulBuilder, Plan, Weights},
};
use test_support::{Random, call};

use super::reference::{matrix, pick, session, with_bad_padding};

fn digits(format: Format) -> u32 {
    if format == Format::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS }
}

/// Whole numbers that use every bit of a format.
fn whole_numbers(random: &mut Random, shape: &[usize], format: Format) -> ArrayD<f64> {
    ArrayD::from_shape_simple_fn(shape, || (random.next() as i64 >> (63 - digits(format))) as f64)
}

/// Holds C to alpha A B + beta (the addend), within the bound of `docs/ops/matmul.md`.
fn check(
    c: ArrayView2<'_, f64>,
    (alpha, [a, b]): (i32, [ArrayView2<'_, f64>; 2]),
    (beta, addend): (f64, ArrayView2<'_, f64>),
    format: Format,
    context: &str,
) {
    assert_eq!(c.dim(), (a.nrows(), b.ncols()), "{context}");
    for ((i, j), &found) in c.indexed_iter() {
        let products = a.row(i).into_iter().zip(b.column(j)).map(|(&a, &b)| a as i128 * b as i128);
        let terms = products.map(|product| i128::from(alpha) * product);
        let terms = terms.chain([beta as i128 * addend[[i, j]] as i128]);
        let (exact, size) = terms.fold((0, 0), |(sum, size), term| (sum + term, size + term.abs()));
        let bound = (a.ncols() as i128 + 3) * (size >> digits(format));
        assert!(
            found.is_finite() && (found as i128 - exact).abs() <= bound,
            "[{i}, {j}] is {found:e}, not {:e}: {context}",
            exact as f64
        );
    }
}

/// A beta that makes the addend as large as the products.
fn large_beta(format: Format) -> f64 {
    -3.0 * 2_f64.powi(digits(format) as i32)
}

fn some_layout(random: &mut Random, rows: usize) -> Layout {
    match rows.next_power_of_two() << random.below(2) {
        height @ ..=16 if random.below(3) > 0 => Layout::ShortTile(height as u32),
        _ => Layout::Tile,
    }
}

/// Runs a product with random settings, on several numbers of cores.
fn try_matmul(session: &Session, random: &mut Random, [m, k, n]: [usize; 3], format: Format) {
    let transposes = [(); 2].map(|()| random.below(2) == 0);
    let batches = pick(random, &[None, None, Some(3)]);
    let (alpha, beta) = (pick(random, &[1, -5]), pick(random, &[0.0, large_beta(format)]));
    let mut operand = |mut shape: [usize; 2], transposed: bool, always_batched: bool| {
        shape.rotate_left(transposed.into());
        let batch = batches.filter(|_| always_batched || random.below(3) > 0);
        let layout = some_layout(random, shape[0]);
        let values = whole_numbers(random, &Vec::from_iter(batch.into_iter().chain(shape)), format);
        (with_bad_padding(session, &values, format, layout), values)
    };
    let (a, a_values) = operand([m, k], transposes[0], false);
    let (b, b_values) = operand([k, n], transposes[1], false);
    let (c, c_values) = operand([m, n], false, true);
    let builder = Matmul::builder(m, k, n)
        .format(format)
        .layouts([&a, &b, &c].map(Tensor::layout))
        .alpha(alpha)
        .beta(beta)
        .transpose_a(transposes[0])
        .transpose_b(transposes[1]);
    let builder = batches.into_iter().fold(builder, MatmulBuilder::batches);

    let results = [builder.clone(), builder.cores(1 + random.below(12))].map(|builder| {
        let plan = builder.plan(session).unwrap();
        // With a beta of 0 the old C must not be read.
        c.write(&(&c_values * if beta == 0.0 { f64::NAN } else { 1.0 })).unwrap();
        plan.execute([plan.command(&a, &b, &c).unwrap()]).unwrap();
        let context = format!("{} with {:?}", plan.key(), plan.candidate());
        (c.read::<f64, _>().unwrap(), context)
    });
    let [(found, context), (on_other_cores, _)] = results;
    for batch in 0..batches.unwrap_or(1) {
        let operands =
            [matrix(&a_values, batch, transposes[0]), matrix(&b_values, batch, transposes[1])];
        let addend = (beta, matrix(&c_values, batch, false));
        check(matrix(&found, batch, false), (alpha, operands), addend, format, &context);
    }
    assert!(found == on_other_cores, "the bits depend on the cores: {context}");
}

#[test]
fn matmuls_of_odd_shapes_and_all_settings_are_within_the_bound_on_any_cores() {
    let (session, mut random) = (session(), Random(1));
    for (round, m) in [1, 2, 3, 7, 13, 17, 33, 49, 70, 1, 100, 40].repeat(2).into_iter().enumerate()
    {
        let [k, n] = [(); 2].map(|()| {
            let most = pick(&mut random, &[3, 20, 70, 150]);
            1 + random.below(most)
        });
        try_matmul(&session, &mut random, [m, k, n], [Format::F32, Format::F64][round / 12]);
    }
}

#[test]
fn matmuls_of_several_steps_and_panels_are_within_the_bound() {
    let (session, mut random) = (session(), Random(2));
    let words = session.buffer_bytes().saturating_sub(200_000) / 4;
    let _taken = session.zeros_in([1, words], Format::U32, Layout::Sharded).unwrap();
    for format in [Format::F32, Format::F64] {
        let launch = Matmul::builder(100, 131, 135).format(format).cores(1).plan(&session).unwrap();
        let launch = launch.candidate().launch;
        assert!(
            launch.step < 5 && (format == Format::F32 || launch.panels != [1, 1]),
            "{launch:?}"
        );
        for lengths in [[100, 131, 135], [1, 5000, 1]] {
            try_matmul(&session, &mut random, lengths, format);
        }
    }
}

#[test]
fn empty_matmuls_give_beta_c() {
    let (session, mut random) = (session(), Random(3));
    for lengths in [[33, 0, 40], [33, 0, 1], [0, 5, 7], [40, 5, 0], [0; 3]] {
        try_matmul(&session, &mut random, lengths, Format::F32);
    }
}

#[test]
fn gemvs_of_odd_shapes_are_within_the_bound_on_any_cores_and_after_saving() {
    let (session, mut random, folder) = (session(), Random(4), tempfile::tempdir().unwrap());
    for format in [Format::F32, Format::F64] {
        for tokens in [1, 1, 2, 3, 8, 9, 32, 45] {
            let (n, k) = (1 + random.below(330), random.below(330));
            let mut numbers = |shape: &[usize]| whole_numbers(&mut random, shape, format);
            let w = numbers(&[n, k]).into_dimensionality::<Ix2>().unwrap();
            let (x, bias) = (numbers(&[tokens, k]), Array1::from_iter(numbers(&[n])));
            let (mut weights, mut beta) = (Weights::pack(&session, &w, format).unwrap(), 0.0);
            if random.below(3) > 0 {
                beta = 2_f64.powi(digits(format) as i32);
                weights = weights.with_bias(&(&bias * beta)).unwrap();
            }
            weights.save(folder.path().join("weights")).unwrap();
            let weights = Weights::load(&session, folder.path().join("weights")).unwrap();
            let plan = Gemv::builder(&weights, tokens).cores(1 + random.below(4));
            let plan = plan.plan(&session).unwrap();
            let y = plan.run(&with_bad_padding(&session, &x, format, plan.layout())).unwrap();
            assert_eq!(y.format(), format);
            let (operands, bias) = ([matrix(&x, 0, false), w.t()], bias.broadcast((tokens, n)));
            check(
                y.read().unwrap().view(),
                (1, operands),
                (beta, bias.unwrap()),
                format,
                &plan.key(),
            );
        }
    }
}

#[test]
fn only_a_narrower_format_tf32_or_a_fidelity_picks_the_matrix_unit() {
    let session = session();
    let one = session.tensor(&array![[1.0]], Format::F32).unwrap();
    let b = session.tensor(&array![[100_001.0]], Format::F32).unwrap();
    let product = |builder: MatmulBuilder| {
        let plan = builder.plan(&session).unwrap();
        let (run, c) = (session.load(plan.program()).unwrap(), plan.output().unwrap());
        let event = call(&run, plan.command(&one, &b, &c).unwrap()).unwrap();
        (c.read::<f32, Ix2>().unwrap()[[0, 0]], event.elapsed().is_known())
    };
    let builder = || Matmul::of(&one, &b).unwrap();
    assert_eq!(product(builder()).0, 100_001.0);
    if session.supports(Capability::ModelledTime) {
        assert_eq!(product(builder()), (100_001.0, false));
        assert_eq!(product(builder().tf32()), (99_968.0, true));
        assert_eq!(product(builder().fidelity(Fidelity::HiFi4)), (99_968.0, true));
        assert_eq!(product(builder().output_format(Format::Bf16)), (99_840.0, true));
    }
}

#[test]
fn a_nan_and_an_infinity_reach_just_their_own_results() {
    let session = session();
    for format in [Format::F32, Format::F64] {
        let a = session.tensor(&array![[2.0]], format).unwrap();
        let b = session.tensor(&array![[f64::NAN, f64::INFINITY, 3.0]], format).unwrap();
        let c = Matmul::of(&a, &b).unwrap().plan(&session).unwrap().run(&a, &b).unwrap();
        assert_eq!(c.read::<f64, Ix2>().unwrap().to_string(), "[[NaN, inf, 6]]");
    }
}

#[test]
fn alpha_and_beta_keep_their_digits_or_are_refused() {
    let session = session();
    let one = session.tensor(&array![[1.0]], Format::F64).unwrap();
    let plan = Matmul::of(&one, &one).unwrap().alpha(1e-300 / 3.0).plan(&session).unwrap();
    let c: Array2<f64> = plan.run(&one, &one).unwrap().read().unwrap();
    assert_eq!(c[[0, 0]], 1e-300 / 3.0);

    for format in [Format::F32, Format::Bf16] {
        for scalar in [1e-40, 1e-60, -1e39] {
            let builder = Matmul::builder(1, 1, 1).format(format);
            for builder in [builder.clone().alpha(scalar), builder.beta(scalar)] {
                let message = builder.plan(&session).unwrap_err().to_string();
                assert!(message.contains(&format!("`{scalar:e}`: in f32")), "{message}");
            }
        }
    }
}
