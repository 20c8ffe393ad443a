//! The vector unit's functions and SFPI, against references in f64.

use komorebi::{
    Format,
    ndarray::{Array2, Array3, Zip, s},
};

use crate::{
    Cases, around,
    common::Random,
    functions::{REAL, WHOLE},
    holding, run, small,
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

fn check_reals(
    format: Format,
    values: &Array3<f32>,
    tolerance: f64,
    chosen: impl Fn(&str) -> bool,
) {
    let (session, cases) = (small().open().unwrap(), Cases::of("vector.cpp"));
    let input = session.tensor(values, format).unwrap();
    let output = session.zeros([32, 32], format).unwrap();
    let (mut fed, wide) = (holding(0, &input), format == Format::F32);
    fed.0 = if wide { fed.0.unpack_to_registers() } else { fed.0 };
    let program = around("vector.cpp", &[fed], &output).fp32_accumulate(wide);
    let values: Array3<f64> = input.read().unwrap();
    let mut wrong = Vec::new();
    for (call, reference) in REAL.iter().filter(|(call, _)| chosen(call)) {
        run(&session, &program, cases.line(&format!(" {call}"))).unwrap();
        let got: Array2<f64> = output.read().unwrap();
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
    let calls = REAL.iter().map(|case| case.0).chain(WHOLE.iter().map(|case| case.0));
    Cases::of("vector.cpp").assert_all(calls.map(|call| format!(" {call}")));
}

#[test]
fn functions_are_close_to_f64_in_32_bit_registers() {
    check_reals(Format::F32, &numbers(), SINGLE, |_| true);
}

#[test]
fn functions_are_within_a_unit_in_16_bit_registers() {
    check_reals(Format::Bf16, &numbers(), HALF, |_| true);
}

#[test]
fn extreme_arguments_give_the_limits() {
    let inf = f32::INFINITY;
    let edges = [0.0, inf, -inf, f32::NAN, 88.0, -87.0, 90.0, -200.0, 1e30, -1e30, 1e-30, 2e-38];
    let values = Array3::from_shape_fn((3, 32, 32), |(.., column)| edges[column % edges.len()]);
    let names = "exp expm1 log log1p sqrt rsqrt recip tanh sigmoid erf erfc isinf isnan isfinite \
                 isposinf isneginf";
    let chosen = |call: &str| names.split(' ').any(|name| call == format!("{name}_tile(0)"));
    check_reals(Format::F32, &values, SINGLE, chosen);
}

#[test]
fn integer_functions_and_casts_are_exact() {
    let (session, cases) = (small().open().unwrap(), Cases::of("vector.cpp"));
    let mut random = Random(7);
    let values = Array3::from_shape_fn((3, 32, 32), |(_, row, _)| {
        (random.real() * if row % 2 == 0 { 5.0 } else { 1e6 }) as i32
    });
    let input = session.tensor(&values, Format::I32).unwrap();
    let output = session.zeros([32, 32], Format::I32).unwrap();
    let program = around("vector.cpp", &[holding(0, &input)], &output).fp32_accumulate(true);
    for (call, reference) in WHOLE {
        run(&session, &program, cases.line(&format!(" {call}"))).unwrap();
        let operands = Zip::from(values.slice(s![0, .., ..])).and(values.slice(s![1, .., ..]));
        let got: Array2<i32> = output.read().unwrap();
        assert!(got == operands.map_collect(|&a, &b| reference(a, b)), "{call}: {got}");
    }
}
