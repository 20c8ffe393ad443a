//! SFPI's functions and the macros that call a kernel's own, to the bit.

use komorebi::{
    Format,
    ndarray::{Array2, Array3},
};
use test_support::cases::{Cases, around, holding, run};

use super::small;

const FRACTION: u32 = (1 << 23) - 1;

fn min(x: f32, y: f32) -> f32 {
    std::cmp::min_by(x, y, f32::total_cmp)
}

fn max(x: f32, y: f32) -> f32 {
    std::cmp::max_by(x, y, f32::total_cmp)
}

type Case = (&'static str, fn(f32, f32) -> f32);

const CASES: &[Case] = &[
    ("(min(", min),
    ("(max(", max),
    ("(clamp(", |x, _| min(max(x, -1.0), 2.0)),
    ("symmetric_clamp", |x, _| min(x.abs(), 1.5).copysign(x)),
    ("copysgn", f32::copysign),
    ("setsgn", |x, _| -x.abs()),
    ("setman", |x, y| f32::from_bits(x.to_bits() & !FRACTION | y.to_bits() & FRACTION)),
    ("WithUnitBit", |x, _| f32::from_bits(x.to_bits() & FRACTION | 1 << 23)),
    ("addexp", |x, _| x / 4.0),
    ("scale", |x, _| 8.0 * x + 0.5),
    ("shift", |x, _| x + 3.0),
    ("subtract", |x, y| x - y),
];

#[test]
fn sfpi_needs_no_include_and_no_init_and_is_exact() {
    let (session, cases) = (small().open().unwrap(), Cases::of("sfpi.cpp"));
    cases.assert_all(CASES.iter().map(|case| case.0));
    let some = [0.3, -0.7, 1.25, -1.75, 3.1, -5.0, 1e20, f32::INFINITY, -f32::INFINITY, f32::NAN];
    let pick = |(tile, row, column): (usize, usize, usize)| some[[row, column][tile] % some.len()];
    let input = session.tensor(&Array3::from_shape_fn((2, 32, 32), pick), Format::F32).unwrap();
    let output = session.zeros([32, 32], Format::F32).unwrap();
    let mut fed = holding(0, &input);
    fed.0 = fed.0.unpack_to_registers();
    let program = around("sfpi.cpp", &[fed], &output).fp32_accumulate(true);
    for (text, reference) in CASES {
        run(&session, &program, [cases.line(text)]).unwrap_or_else(|error| panic!("{error}"));
        let tile: Array2<f32> = output.read().unwrap();
        for ((row, column), &got) in tile.indexed_iter() {
            let [x, y] = [0, 1].map(|tile| pick((tile, row, column)));
            let want = reference(x, y);
            assert!(got == want || got.is_nan() && want.is_nan(), "{text} of {x}, {y} is {got}");
        }
    }
}
