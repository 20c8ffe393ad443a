//! Tile arithmetic, against plain references.

use komorebi::ndarray::{Axis, Zip, s};
use komorebi_emulator::Options;
use komorebi_tile::{Fidelity, Format};

use crate::{
    launch::{Random, Tile, Work, assert_tiles, run},
    target,
};

const FIDELITIES: [Fidelity; 4] =
    [Fidelity::LoFi, Fidelity::HiFi2, Fidelity::HiFi3, Fidelity::HiFi4];

/// The operands and result of each subtraction in `vector.cpp`.
const ORDERS: [[usize; 3]; 13] = [
    [0, 1, 2],
    [0, 2, 1],
    [1, 0, 2],
    [1, 2, 0],
    [2, 0, 1],
    [2, 1, 0],
    [0, 1, 0],
    [0, 1, 1],
    [1, 0, 0],
    [1, 0, 1],
    [0, 0, 1],
    [1, 1, 0],
    [2, 2, 2],
];

type Wanted = Vec<(String, Tile)>;

fn named<const N: usize>(tiles: [(&str, Tile); N]) -> Wanted {
    tiles.map(|(name, tile)| (name.to_owned(), tile)).into()
}

/// What `matrix.cpp` sends.
fn matrix([a0, a1]: &[Tile; 2], [b0, b1]: &[Tile; 2]) -> Wanted {
    named([
        ("add", a1 + b0),
        ("subtract", a0 - b1),
        ("multiply", a1 * b1),
        ("copy", a1.clone()),
        ("two products", a0.dot(b1) + a1.dot(b0)),
        ("transposed product", a0.dot(&b1.t())),
        ("block 0 0", a0.dot(b0)),
        ("block 0 1", a0.dot(b1)),
        ("block 1 0", a1.dot(b0)),
        ("block 1 1", a1.dot(b1)),
    ])
}

/// What `vector.cpp` sends.
fn vector([a0, a1]: &[Tile; 2], [b0, _]: &[Tile; 2]) -> Wanted {
    let mut wanted = Vec::new();
    for order @ [left, right, out] in ORDERS {
        let mut registers = [a0, a1, b0].map(Tile::clone);
        registers[out] = &registers[left] - &registers[right];
        let name = |index| format!("register {index} after subtracting with {order:?}");
        wanted.extend((0..).map(name).zip(registers));
    }
    let filled = Tile::from_elem((32, 32), -2.5);
    wanted.extend(named([("fill", filled), ("vector multiply", a1 * a0), ("vector add", b0 + a0)]));
    wanted
}

/// What `shapes.cpp` sends.
fn shapes([a0, a1]: &[Tile; 2], [_, b1]: &[Tile; 2]) -> Wanted {
    let in_corner = |part: Tile| {
        let mut tile = Tile::zeros((32, 32));
        tile.slice_mut(s![..part.nrows(), ..part.ncols()]).assign(&part);
        tile
    };
    let sum = |axis| a0.sum_axis(Axis(axis)).insert_axis(Axis(axis));
    let most = |tile: &Tile, axis| {
        tile.fold_axis(Axis(axis), f64::MIN, |most, &x| most.max(x)).insert_axis(Axis(axis))
    };
    named([
        ("column sums", in_corner(sum(0))),
        ("row sums", in_corner(sum(1))),
        ("column maxima", in_corner(most(a0, 0))),
        ("maximum", in_corner(most(&most(a0, 0), 1))),
        ("transpose", a1.t().to_owned()),
        ("subtract a row", a0 - &b1.slice(s![..1, ..])),
        ("multiply by a column", a0 * &b1.slice(s![.., ..1])),
        ("add an element", a0 + b1[(0, 0)]),
    ])
}

/// Each kernel that takes two tiles of A and two of B, with 16-bit and with fp32 registers.
fn operations(a: [Tile; 2], b: [Tile; 2]) -> (Vec<Work>, Vec<Wanted>) {
    let ones = vec![Tile::ones((32, 32))];
    let kernels = [
        ("matrix.cpp", matrix(&a, &b)),
        ("vector.cpp", vector(&a, &b)),
        ("shapes.cpp", shapes(&a, &b)),
    ];
    let both = |(file, wanted): (_, Wanted)| {
        let work = Work::new(file, vec![a.to_vec(), b.to_vec(), ones.clone()], wanted.len());
        let wide = wanted.iter().map(|(name, tile)| (format!("{name} (fp32)"), tile.clone()));
        [(work.clone().wide(), wide.collect()), (work, wanted)]
    };
    kernels.into_iter().flat_map(both).unzip()
}

#[test]
fn every_operation_is_exact_on_small_integers_with_any_registers() {
    let mut random = Random(1);
    let [a0, a1, b0, b1] = [(); 4].map(|()| random.integers(3));
    let (works, wanted) = operations([a0, a1], [b0, b1]);
    let got = run(&*target::device(), &works).into_iter().flatten();
    assert_tiles(
        got.zip(wanted.into_iter().flatten()).map(|(got, (name, tile))| (name, got, tile)),
    );
}

#[test]
fn short_tiles_of_every_height_are_multiplied_copied_and_added() {
    let mut random = Random(7);
    let (mut works, mut wanted) = (Vec::new(), Vec::new());
    for (rows, wide) in [(1, false), (2, true), (4, false), (8, true), (16, false)] {
        let [a0, a1] = [(); 2].map(|()| random.integers(3).slice(s![..rows, ..]).to_owned());
        let b = random.integers(3);
        let results = [("product", a1.dot(&b)), ("copy", a1.clone()), ("sum", &a0 + &a1)];
        wanted.extend(results.map(|(name, tile)| (format!("{name} of {rows} rows"), tile)));
        let work = Work::new("short.cpp", vec![vec![a0, a1], vec![b]], 3);
        works.push(if wide { work.wide() } else { work });
    }
    let got = run(&*target::device(), &works).into_iter().flatten();
    assert_tiles(got.zip(wanted).map(|(got, (name, tile))| (name, got, tile)));
}

/// A function in `functions.cpp`, of an element of A and one of B.
type Function = (&'static str, fn(f64, f64) -> f64);

const FUNCTIONS: [Function; 15] = [
    ("divide", |a, b| b / a),
    ("max", f64::max),
    ("min", f64::min),
    ("copy", |_, b| b),
    ("floor", |a, _| a.floor()),
    ("ceil", |a, _| a.ceil()),
    ("trunc", |a, _| a.trunc()),
    ("frac", |a, _| a.fract()),
    ("ge", |a, _| f64::from(a >= 0.5)),
    ("le", |a, _| f64::from(a <= 0.5)),
    ("eq", |a, _| f64::from(a == 0.5)),
    ("not", |a, _| f64::from(a == 0.0)),
    ("hardtanh", |a, _| a.clamp(-1.0, 0.5)),
    ("rsub", |a, _| 0.5 - a),
    ("identity", |a, _| a),
];

#[test]
fn quotients_extremes_roundings_and_comparisons_are_within_a_unit() {
    let mut random = Random(6);
    let (mut a, mut b) = (random.floats(7), random.floats(7));
    a.slice_mut(s![..8, ..]).assign(&(random.integers(12) / 4.0).slice(s![..8, ..]));
    a.row_mut(8).mapv_inplace(|x| x * 2_f64.powi(40));
    b.row_mut(9).mapv_inplace(|x| x * 2_f64.powi(-60));
    b.row_mut(10).fill(0.0);
    let narrow =
        Work::new("functions.cpp", vec![vec![a.clone()], vec![b.clone()]], FUNCTIONS.len());
    let got = run(&*target::device(), &[narrow.clone(), narrow.wide()]);
    let cases = got.into_iter().zip([7, 23]).flat_map(|(tiles, bits)| {
        let (a, b) = (&a, &b);
        tiles.into_iter().zip(FUNCTIONS).map(move |(got, (name, function))| {
            let wanted = Zip::from(a).and(b).and(&got).map_collect(|&a, &b, &got| {
                let exact = function(a, b);
                let close =
                    exact.is_finite() && (got - exact).abs() <= exact.abs() / f64::from(1 << bits);
                if close { got } else { exact }
            });
            (format!("{name} ({bits} bits)"), got, wanted)
        })
    });
    assert_tiles(cases);
}

/// Splits each element after that many fraction bits.
fn split(tile: &Tile, bits: u32) -> (Tile, Tile) {
    let high = tile.mapv(|x| f32::from_bits((x as f32).to_bits() & !0 << (23 - bits)).into());
    (high.clone(), tile - high)
}

#[test]
fn a_tile_product_uses_just_the_bits_of_its_fidelity() {
    let mut random = Random(2);
    // One term in each sum, so that nothing rounds.
    let (left, right) = (random.floats(7), random.floats(7) * Tile::eye(32));
    let ((left_high, left_low), (right_high, right_low)) = (split(&left, 6), split(&right, 4));
    let phases = [
        left_high.dot(&right_high),
        left_high.dot(&right_low),
        left_low.dot(&right_high),
        left_low.dot(&right_low),
    ];
    let works = FIDELITIES.map(|fidelity| {
        let mut work = Work::new("product.cpp", vec![vec![left.clone()], vec![right.clone()]], 1);
        work.settings.fidelity = fidelity;
        work.wide()
    });
    let mut sum = Tile::zeros((32, 32));
    let got = run(&*target::device(), &works).into_iter().flatten();
    assert_tiles(FIDELITIES.iter().zip(got).zip(&phases).map(|((fidelity, got), phase)| {
        sum += phase;
        (fidelity.name(), got, sum.clone())
    }));
    assert_eq!(sum, left.dot(&right));
}

/// Unpacks a tile in one format and packs it in another.
fn conversion(tile: Tile, from: Format, to: Format) -> Work {
    let mut work = Work::new("convert.cpp", vec![vec![tile]], 1);
    work.settings.fp32_accumulate = from.element_bytes() == Some(4);
    work.unpack_to_registers = from == Format::F32;
    Work { input_format: from, output_format: to, ..work }
}

/// Each conversion gives the tile back as it was.
fn assert_unchanged(works: &[Work]) {
    let got = run(&*target::device(), works).into_iter().flatten();
    assert_tiles(works.iter().zip(got).map(|(work, got)| {
        let name = format!("{} to {}", work.input_format.name(), work.output_format.name());
        (name, got, work.inputs[0][0].clone())
    }));
}

#[test]
fn the_unpacker_and_packer_lay_tiles_out_as_the_host_does() {
    let mut random = Random(3);
    assert_unchanged(&[
        conversion(random.floats(23), Format::F32, Format::F32),
        conversion(random.floats(7), Format::Bf16, Format::F32),
        conversion(random.integers(1 << 30), Format::I32, Format::I32),
    ]);
}

#[test]
fn block_floats_are_unpacked_and_packed_as_the_host_lays_them_out() {
    let mut random = Random(8);
    assert_unchanged(&[
        conversion(random.integers(127), Format::Bfp8, Format::Bf16),
        conversion(random.integers(127), Format::Bf16, Format::Bfp8),
        conversion(random.integers(7), Format::Bfp4, Format::Bfp4),
    ]);
}

#[test]
fn unsigned_integers_are_unpacked_and_packed_whole() {
    let mut random = Random(9);
    assert_unchanged(&[
        conversion(random.integers(1 << 30).abs() * 3.0, Format::U32, Format::U32),
        conversion(random.integers(0xFFFF).abs(), Format::U16, Format::U16),
    ]);
}

#[test]
fn a_vector_product_in_16_bit_registers_rounds_to_nearest_even() {
    let mut random = Random(4);
    let (mut left, mut right) = (random.floats(7), random.floats(2));
    (left[(0, 0)], right[(0, 0)]) = (0.0, f64::INFINITY);
    let mut wanted = (&left * &right).mapv(|x| half::bf16::from_f64(x).to_f64());
    wanted[(0, 0)] = 0.0;
    let operands = vec![left, right];
    let sent = 3 * ORDERS.len() + 3;
    let work = Work::new("vector.cpp", vec![operands.clone(), operands], sent);
    let mut got = run(&*target::device(), &[work]).remove(0);
    assert_tiles([("product", got.remove(sent - 2), wanted)]);
}

/// On the emulator this holds its SIMD code to its scalar code.
#[test]
#[ignore = "it compares another target with the emulator"]
fn rounding_is_bit_for_bit_that_of_the_emulators_exact_arithmetic() {
    let mut random = Random(5);
    let [a0, a1, b0, b1] = [(); 4].map(|()| random.floats(7));
    let (a, b) = ([a0, a1], [b0, b1]);
    let names: Vec<_> = matrix(&a, &b).into_iter().map(|(name, _)| name).collect();
    let narrow = FIDELITIES.map(|fidelity| {
        let mut work = Work::new("matrix.cpp", vec![a.to_vec(), b.to_vec()], names.len());
        work.settings.fidelity = fidelity;
        work
    });
    let mut works = narrow.to_vec();
    works.extend([narrow[0].clone().wide(), narrow[3].clone().wide()]);
    let inputs = [(); 2].map(|()| vec![random.floats(23), random.floats(23)]).to_vec();
    works.push(Work { inputs, input_format: Format::F32, ..narrow[3].clone().wide() });
    works.push(Work { output_format: Format::Bf16, ..narrow[3].clone().wide() });

    let exact = Options { exact: true, ..Options::default() };
    let wanted = run(&target::emulator(exact.clone()), &works);
    let got = run(&*target::device_with(exact), &works);
    let cases = works.iter().flat_map(|work| {
        let Work { settings, input_format: from, output_format: to, .. } = work;
        let bits = if settings.fp32_accumulate { 32 } else { 16 };
        let how = format!("{from:?} to {to:?}, {:?}, {bits}-bit registers", settings.fidelity);
        names.iter().map(move |name| format!("{name} ({how})"))
    });
    let tiles = got.into_iter().flatten().zip(wanted.into_iter().flatten());
    assert_tiles(cases.zip(tiles).map(|(name, (got, wanted))| (name, got, wanted)));
}
