//! The vector unit's functions and SFPI, against references in f64.

use komorebi::{
    Element, Format, Session, Target, Tensor,
    ndarray::{Array2, Array3, Zip, s},
};
use test_support::{
    Random,
    cases::{Cases, around, holding, run},
};

use super::{
    functions::{REAL, WHOLE},
    more_functions::{MORE_REAL, MORE_WHOLE, RANDOM, ROUGH},
    session,
};

/// With 32-bit registers, an error is at most this times the larger of the result and a quarter.
const SINGLE: f64 = 4e-6;
/// With 16-bit registers, it is at most one unit in the last place.
const HALF: f64 = 1.0 / 128.0;

/// Halves, for ties and comparisons, among values from -8 to 8 of many sizes.
fn numbers() -> Array3<f32> {
    let mut random = Random(6);
    Array3::from_shape_fn((3, 32, 32), |(_, row, _)| match row % 4 {
        0 => (random.below(13) as f32 - 6.0) / 2.0,
        1 => (random.real() * (random.real() * 6.0 - 6.0).exp()) as f32,
        _ => (random.real() * 8.0) as f32,
    })
}

/// The tile that each of these cases gives, unless the target lacks the case.
fn results<'a, T: Element + Clone, R>(
    session: &Session,
    input: &Tensor,
    wanted: impl Iterator<Item = &'a (&'a str, R)>,
) -> Vec<(&'a str, &'a R, Array2<T>)> {
    let (cases, format) = (Cases::of("vector.cpp"), input.format());
    let lines = wanted.map(|case| (cases.line(&format!(" {}", case.0)), case));
    let mut all = Vec::new();
    for batch in cases.batches(session, lines.collect()) {
        let output = session.zeros([batch.len(), 32, 32], format).unwrap();
        let mut fed = holding(0, input);
        fed.0 = if format == Format::F32 { fed.0.unpack_to_registers() } else { fed.0 };
        let program = around("vector.cpp", &[fed], &output).fp32_accumulate(format != Format::Bf16);
        run(session, &program, batch.iter().map(|case| case.0))
            .unwrap_or_else(|error| panic!("{error}"));
        let tiles: Array3<T> = output.read().unwrap();
        let each = batch.iter().zip(tiles.outer_iter());
        all.extend(each.map(|((_, (call, reference)), tile)| (*call, reference, tile.to_owned())));
    }
    all
}

fn check_reals(session: &Session, format: Format, values: &Array3<f32>, chosen: fn(&str) -> bool) {
    let input = session.tensor(values, format).unwrap();
    let (values, wide): (Array3<f64>, _) = (input.read().unwrap(), format == Format::F32);
    let (mut wrong, tolerance) = (Vec::new(), if wide { SINGLE } else { HALF });
    let cases = REAL.iter().chain(MORE_REAL).filter(|(call, _)| chosen(call));
    for (call, reference, got) in results::<f64, _>(session, &input, cases) {
        wrong.extend(got.indexed_iter().find_map(|((row, column), &got)| {
            let [x, y, z] = [0, 1, 2].map(|tile| values[[tile, row, column]]);
            let want = reference(x, y, z);
            // Packing to bf16 makes a NaN infinite.
            let lost = if wide { got.is_nan() } else { got.is_infinite() };
            let close = want.is_finite() && (got - want).abs() <= tolerance * want.abs().max(0.25);
            let right = close || got == f64::from(want as f32) || want.is_nan() && lost;
            (!right).then(|| format!("{call} of {x}, {y}, {z} is {got}, not {want}"))
        }));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_case_has_a_reference() {
    let calls = REAL
        .iter()
        .chain(MORE_REAL)
        .chain(ROUGH)
        .map(|case| case.0)
        .chain(RANDOM.map(|case| case.0));
    let calls = calls.chain(WHOLE.iter().chain(MORE_WHOLE).map(|case| case.0));
    Cases::of("vector.cpp").assert_all(calls.map(|call| format!(" {call}")));
}

#[test]
fn functions_are_close_to_f64_in_32_bit_registers() {
    check_reals(&session(), Format::F32, &numbers(), |_| true);
}

#[test]
fn functions_are_within_a_unit_in_16_bit_registers() {
    check_reals(&session(), Format::Bf16, &numbers(), |_| true);
}

#[test]
fn extreme_arguments_give_the_limits() {
    let inf = f32::INFINITY;
    let edges = [0.0, inf, -inf, f32::NAN, 88.0, -87.0, 90.0, -200.0, 1e30, -1e30, 1e-30, 2e-38];
    let values = Array3::from_shape_fn((3, 32, 32), |(.., column)| edges[column % edges.len()]);
    const NAMES: &str = "exp expm1 log log1p sqrt rsqrt recip tanh sigmoid erf erfc isinf isnan \
                         isfinite isposinf isneginf";
    let chosen = |call: &str| {
        NAMES.split(' ').any(|name| call.replace("<false>", "") == format!("{name}_tile(0)"))
    };
    check_reals(&session(), Format::F32, &values, chosen);
}

#[test]
fn approximate_calls_have_a_cards_error() {
    let (session, values) = (session(), numbers());
    let input = session.tensor(&values, Format::F32).unwrap();
    for (call, reference, got) in results::<f64, _>(&session, &input, ROUGH.iter()) {
        let errors = got.iter().zip(&values).map(|(got, &x)| {
            let want = reference(x.into(), 0.0, 0.0);
            (got - want).abs() / want.abs().max(1.0)
        });
        let largest = errors.fold(0.0, f64::max);
        assert!((0.01..0.035).contains(&largest), "{call} is off by {largest}");
    }
}

#[test]
fn a_positive_nan_ranks_above_infinity() {
    let (session, nan) = (session(), f32::NAN);
    let values = Array3::from_shape_fn((3, 32, 32), |(tile, ..)| [nan, 1.0, 2.0][tile]);
    let input = session.tensor(&values, Format::F32).unwrap();
    let cases = [
        ("relu_tile(0)", nan),
        ("relu_min_tile(0, kP)", nan),
        ("unary_max_tile(0, kP)", nan),
        ("binary_max_tile(0, 1, 0)", nan),
        ("binary_min_tile(0, 1, 0)", 1.0),
        ("unary_min_tile(0, kP)", 1.5),
        ("relu_max_tile(0, kP)", 1.5),
        ("clamp_tile(0, bits(-1), kP)", 1.5),
        ("hardtanh_tile(0, bits(-1), kP)", 1.5),
        ("sign_tile(0)", 1.0),
        ("heaviside_tile(0, kP)", 1.0),
        ("unary_ge_tile(0, kP)", 1.0),
    ];
    for (call, want, got) in results::<f32, _>(&session, &input, cases.iter()) {
        assert!(got.iter().all(|it| it == want || it.is_nan() && want.is_nan()), "{call}: {got}");
    }
}

#[test]
fn integer_functions_and_casts_are_exact() {
    let (session, mut random) = (session(), Random(7));
    let values = Array3::from_shape_fn((3, 32, 32), |(_, row, _)| {
        (random.real() * if row % 2 == 0 { 5.0 } else { 1e6 }) as i32
    });
    let input = session.tensor(&values, Format::I32).unwrap();
    for (call, reference, got) in
        results::<i32, _>(&session, &input, WHOLE.iter().chain(MORE_WHOLE))
    {
        let operands = Zip::from(values.slice(s![0, .., ..])).and(values.slice(s![1, .., ..]));
        assert!(got == operands.map_collect(|&a, &b| reference(a, b)), "{call}: {got}");
    }
}

#[test]
fn random_numbers_have_their_distribution_and_follow_from_the_seed() {
    let (session, x) = (session(), numbers());
    if session.target() == Target::Cuda {
        return;
    }
    let input = session.tensor(&x, Format::F32).unwrap();
    let draw = || {
        Vec::from_iter(
            results::<f32, _>(&session, &input, RANDOM.iter()).into_iter().map(|it| it.2),
        )
    };
    let all = draw();
    let [first, second, dropped] = &all[..] else { unreachable!() };
    assert!(all == draw() && first != second);
    for from in [-1.0, 0.0, 1.0, 2.0] {
        let count = first.iter().filter(|value| (from..from + 1.0).contains(*value)).count();
        assert!((210..300).contains(&count), "{count} of 1024 from {from}");
    }
    assert!(first.iter().all(|value| (-1.0..=3.0).contains(value)));
    let changed = Vec::from_iter(dropped.iter().zip(&x).filter(|&(&got, &x)| got != 2.0 * x));
    assert!(changed.iter().all(|(got, _)| **got == 0.0) && (205..300).contains(&changed.len()));
}
