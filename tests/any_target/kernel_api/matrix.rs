//! The matrix unit's operations and the packer's settings. The inputs are small whole numbers, so
//! every result is exact.

use std::sync::{Arc, Mutex};

use komorebi::{
    Buffer, Format, ProgramBuilder, Session, Tensor,
    ndarray::{Array2, Array3, s},
};
use test_support::cases::{Cases, around, holding, run};

use super::{session, small};

/// The first row of A is all negative.
fn a(row: usize, column: usize) -> f32 {
    let value = ((row * 37 + column * column * 5 + row * column) % 23) as f32 - 11.0;
    if row == 0 { -1.0 - value.abs() } else { value }
}

fn b(row: usize, column: usize) -> f32 {
    ((row * row * 3 + column * 7 + 2) % 13) as f32 - 6.0
}

fn sum(count: usize, term: impl Fn(usize) -> f32) -> f32 {
    (0..count).map(term).sum()
}

fn most(count: usize, term: impl Fn(usize) -> f32) -> f32 {
    (0..count).map(term).fold(f32::MIN, f32::max)
}

fn only(here: bool, value: f32) -> f32 {
    if here { value } else { 0.0 }
}

/// The first column of a column's tile.
fn left(column: usize) -> usize {
    column & 32
}

fn transposed(r: usize, c: usize) -> f32 {
    a(c % 32, left(c) + r)
}

/// A row by row, as its bytes read when they are taken for tiles.
fn untilized(r: usize, c: usize) -> f32 {
    let at = c / 32 * 1024 + (r / 16 * 2 + c % 32 / 16) * 256 + r % 16 * 16 + c % 16;
    a(at / 64, at % 64)
}

fn integer_sums(r: usize, c: usize) -> f32 {
    match c {
        ..32 if r < 4 => sum(8, |k| a(r + 4 * k, c)),
        32.. if is_first(c) => [0, 1, 16, 17].map(|step| a(r, c + step)).iter().sum(),
        _ => a(r, c),
    }
}

/// Whether a column is one of those that share their vectors with a tile's first.
fn is_first(column: usize) -> bool {
    column % 32 < 16 && column.is_multiple_of(2)
}

fn sixteenths(value: f32) -> f32 {
    (16.0 * value).round_ties_even()
}

fn first_columns(r: usize, c: usize) -> f32 {
    sixteenths(match c {
        ..16 if is_first(c) => 1.0 / (a(r, c) + 0.25),
        ..16 => a(r, c) + 0.25,
        32..48 if is_first(c) => (a(r, c) / 2.0).exp().ln_1p(),
        32..48 => a(r, c) / 2.0,
        _ => a(r, c),
    })
}

fn merged_softmaxes(r: usize, column: usize) -> f32 {
    let c = column % 32;
    let ([first, second], [other_sum, own_sum]) =
        ([a(r, c), a(r, c + 32)], [b(r, c), b(r, c + 32)]);
    let factors = [first, second].map(|value| ((value - first.max(second)) / 4.0).exp());
    sixteenths(match (column < 32, is_first(c)) {
        (true, true) => factors[0] * own_sum + factors[1] * other_sum,
        (true, false) => own_sum,
        (false, true) => factors[0] + factors[1] + first.max(second),
        (false, false) => first + second + other_sum,
    })
}

type Case = (&'static str, fn(usize, usize) -> f32);

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("copy_tile_init", a),
    ("init_short(0, 1, 1)", transposed),
    ("init_short_with_dt(0, 3)", a),
    ("unary_op_init_common", a),
    ("transpose_init", transposed),
    ("transpose_wh_tile", transposed),
    ("transpose_block", transposed),
    ("add_init(0, 1)", |r, c| a(r, c) + b(r, c)),
    ("sub_init(0, 1)", |r, c| a(r, c) - b(r, c)),
    ("(mul_init", |r, c| a(r, c) * b(r, c)),
    ("add_tiles_init", |r, c| 2.0 * a(r, c) + b(r, c)),
    ("binary_tiles_init", |r, c| a(r, c) + a(r, c) * b(r, c)),
    ("binary_op_init_common", |r, c| a(r, c) - b(r, c)),
    ("reconfig_data_format_srcb", |r, c| b(r, c) - a(r, c)),
    ("reconfig_data_format(3, 1)", |r, c| a(r, c) + b(r, c)),
    ("add_reuse", |r, c| a(r, c) + b(r, c)),
    ("sub_reuse", |r, c| b(r, c) - a(r, c)),
    ("mul_reuse", |r, c| a(r, c) * b(r, c)),
    ("add_bcast_rows", |r, c| a(r, c) + b(0, c)),
    ("sub_bcast_rows", |r, c| a(r, c) - b(0, c)),
    ("mul_bcast_rows", |r, c| a(r, c) * b(19, c)),
    ("add_bcast_cols", |r, c| a(r, c) + b(r, left(c))),
    ("sub_bcast_cols", |r, c| a(r, c) - b(r, left(c))),
    ("mul_bcast_cols", |r, c| a(r, c) * b(r, left(c))),
    ("add_bcast_scalar", |r, c| a(r, c) + b(0, left(c))),
    ("sub_bcast_scalar", |r, c| a(r, c) - b(0, left(c))),
    ("mul_bcast_scalar", |r, c| a(r, c) * b(0, left(c))),
    ("add_tiles_bcast<", |r, c| a(r, c) + b(r, left(c))),
    ("sub_tiles_bcast<", |r, c| a(r, c) - b(0, c)),
    ("mul_tiles_bcast<", |r, c| a(r, c) * b(0, left(c))),
    ("unary_bcast<ROW>", |_, c| b(0, c)),
    ("unary_bcast<COL>", |r, c| b(r, left(c))),
    ("matmul_init", |r, c| sum(32, |k| a(r, k) * b(k, c))),
    ("mm_init", |r, c| sum(32, |k| a(r, k) * b(c % 32, left(c) + k))),
    ("matmul_block", |r, c| sum(32, |k| a(r, k) * b(k, c))),
    ("pool_both<SUM, REDUCE_ROW>", |r, c| only(c == 0, sum(64, |k| a(r, k)))),
    ("pool_both<AVG", |r, c| only(r == 0 && c < 32, sum(32, |k| a(k, c) + a(k, c + 32)))),
    ("REDUCE_SCALAR", |r, c| only(r + c == 0, sum(2048, |k| a(k / 64, k % 64)))),
    ("pool_both<MAX, REDUCE_ROW>", |r, c| only(c == 0, most(64, |k| a(r, k)))),
    ("pool_both<MAX, REDUCE_COL>", |r, c| only(r == 0 && c < 32, most(64, |k| a(k % 32, c + left(k))))),
    ("resume_maxima", |r, c| only(c == 0, most(64, |k| a(r, k)))),
    ("fold<MIN", |r, c| only(c == left(c), -most(32, |k| -a(r, c + k)))),
    ("fold<SUM", |r, c| only(r == 0, sum(32, |k| a(k, c)))),
    ("mask_clear", a),
    ("cumsum", |r, c| sum(r + 1, |k| a(k, c)) + sum(left(c), |k| a(k, c % 32))),
    ("recip", |r, c| if (if c < 32 { r } else { c - 32 }) < 16 { 0.5 } else { 2.0 }),
    ("l1_acc", |r, c| a(r, c) + b(r, c)),
    ("zero()", |r, c| a(r, c).max(0.0)),
    ("min_threshold", |r, c| only(a(r, c) > 2.0, a(r, c))),
    ("max_threshold", |r, c| a(r, c).clamp(0.0, 2.0)),
    ("none()", a),
    ("pack_reconfig_data_format", a),
    (" tilize_init(4", a),
    ("tilize_init_short_with_dt", a),
    ("fast_tilize_init(", a),
    ("fast_tilize_uninit", a),
    ("pack_untilize_block", untilized),
    ("pack_untilize_uninit", a),
    ("pack_untilize_dest<", untilized),
    ("fast_untilize_block", untilized),
    ("fast_untilize_uninit", a),
    ("peek", |_, c| a(1, left(c) + 1)),
    ("print", a),
    ("turned_faces", |r, c| a(c % 32 / 16 * 16 + r % 16, left(c) + r / 16 * 16 + c % 16)),
    ("switched_in_halves", |r, c| a(r, c) - b(r, c)),
    ("switched_in_full", |r, c| a(r, c) + b(r, c) + a(r, c) * b(r, c)),
    ("wide_packs", |r, c| a(r, c) + b(r, c).max(0.0)),
    ("held_pointer", a),
    ("own_pages", |r, c| 4.0 * a(r, c % 32)),
    ("strided_product", |r, c| sum(32, |k| a(r, k) * b(k, c))),
    ("rough_product", |_, c| if c < 32 { 32.0 } else { 32.25 }),
    ("minus_one_column", |r, c| a(r, c) - b(r, 32)),
    ("block_maxima", |r, c| only(c == 0, most(64, |k| a(r, k)))),
    ("triggered_maxima", |r, c| only(c == 0, most(64, |k| a(r, k)))),
    ("integer_sums", integer_sums),
    ("repeated_operands", |r, c| { let b = if c < 32 { b(r, 0) } else { b(0, c) }; (a(r, c) + b) * b - b }),
    ("first_columns", first_columns),
    ("averages", |r, c| (0..=left(c) + r).fold(0.0, |last, k| 2.0 * a(k % 32, left(k) + c % 32) - last)),
    ("gathered_rows", |r, c| a(r, c) + sum(31, |k| only(c >= 32 && k / 2 == r, a(k, c % 32)))),
    ("late_exponential", |r, c| sixteenths(if c >= 32 { b(r, c) } else if is_first(c) { (a(r, c) / 4.0).exp() } else { a(r, c) })),
    ("merged_softmaxes", merged_softmaxes),
    ("transpose_dest<true>", transposed),
    ("transpose_dest<true, false>", |r, c| a(r / 16 * 16 + c % 16, c / 16 * 16 + r % 16)),
    ("reduce_block<", |r, c| only(r == 0, most(32, |k| a(k, c)))),
    ("fast_tilize_init_with_dt", a),
];

fn matrix(values: fn(usize, usize) -> f32) -> Array2<f32> {
    Array2::from_shape_fn((32, 64), |(row, column)| values(row, column))
}

/// With room in its output for this many cases.
fn program(session: &Session, cases: usize) -> (ProgramBuilder, Tensor) {
    let tensor = |values, format| session.tensor(&matrix(values), format).unwrap();
    let inputs = [
        tensor(a, Format::Bf16),
        tensor(b, Format::Bf16),
        session.tensor(&Array2::<f32>::ones((32, 32)), Format::Bf16).unwrap(),
        tensor(a, Format::F32),
        tensor(untilized, Format::F32),
    ];
    let inputs: Vec<_> = (0..).zip(&inputs).map(|(index, input)| holding(index, input)).collect();
    let output = session.zeros([cases, 32, 64], Format::F32).unwrap();
    let program = around("matrix.cpp", &inputs, &output).fp32_accumulate(true);
    let program = program.buffer(Buffer::tiles(5, 1, Format::F32));
    (program.buffer(Buffer::tiles(6, 3, Format::F32)), output)
}

#[test]
fn operations_on_tiles_give_exact_results() {
    let (session, cases) = (session(), Cases::of("matrix.cpp"));
    cases.assert_all(CASES.iter().map(|case| case.0));
    let mut wrong = Vec::new();
    for batch in
        cases.batches(&session, CASES.iter().map(|case| (cases.line(case.0), case)).collect())
    {
        let (program, output) = program(&session, batch.len());
        if let Err(error) = run(&session, &program, batch.iter().map(|case| case.0)) {
            wrong.push(format!("{}: {error}", batch[0].1.0));
            continue;
        }
        let results: Array3<f32> = output.read().unwrap();
        for ((_, (text, reference)), got) in batch.into_iter().zip(results.outer_iter()) {
            wrong.extend((got != matrix(*reference)).then(|| format!("{text}: {got}")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn slices_of_tiles_and_registers_are_printed() {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&lines);
    let listener = small().on_print(move |_, _, line| heard.lock().unwrap().push(line.to_owned()));
    let session = listener.open().unwrap();
    run(&session, &program(&session, 1).0, [Cases::of("matrix.cpp").line("print")]).unwrap();

    let mut want = [0, 16].map(|row| format!("{:.1} {:.1}", a(row, 32), a(row, 48))).to_vec();
    // In the page's own order, rows 8 and 9 are the first four of the second face.
    want.push(format!("{} {} {} {}", a(0, 16), a(1, 16), a(2, 16), a(3, 16)));
    for first in [32, 0] {
        for row in matrix(a).slice(s![.., first..first + 32]).rows() {
            want.push(row.map(f32::to_string).to_vec().join(" "));
        }
    }
    assert_eq!(*lines.lock().unwrap(), want);
}
