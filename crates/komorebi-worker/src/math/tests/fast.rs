//! Fast mode against plain arithmetic, and each instruction set against the plain loops.

use komorebi_tile::TILE_HEIGHTS;

use super::super::{Binary, Broadcast, FUNCTIONS, Input, Pool, ReduceDim, Reduction};
use super::*;

const OPS: [Binary; 3] = [Binary::Add, Binary::Sub, Binary::Mul];
const BROADCASTS: [Broadcast; 4] =
    [Broadcast::None, Broadcast::Row, Broadcast::Column, Broadcast::Scalar];

/// Normal numbers, now and then with extreme values among them, or with stray bytes.
fn awkward_page(random: &mut Random, rows: u32) -> Stored {
    let mut values = random.tile();
    let kind = random.pick(&[0, 0, 1, 2, 3]);
    match kind {
        1 => {
            for special in [0.0, -0.0, 1e-40, -3e-38, f32::MAX, f32::INFINITY, f32::NAN] {
                values.0[random.bits() as usize % 1024] = special;
            }
        }
        2 => values.0.iter_mut().for_each(|value| *value *= 3e-38),
        _ => {}
    }
    let mut page = Stored::new(random.pick(&FLOATS), rows, &values);
    if kind == 3 {
        let at = random.bits() as usize % page.bytes.len();
        page.bytes[at] = random.pick(&[0x80, 0x08, 0xFF, 0x00]);
    }
    page
}

#[test]
fn matmul_gives_the_same_bits_on_every_instruction_set() {
    let mut random = Random(1);
    for case in 0..200 {
        let mode = random.mode(case % 20 == 0);
        let (height, transpose) = (random.pick(&TILE_HEIGHTS), case % 7 == 0);
        let (rows, columns) = random.pick(&[(1, 1), (1, 1), (1, 2), (2, 1), (2, 2)]);
        let right_height = if case % 11 == 0 { 8 } else { 32 };
        let left: Vec<_> = (0..rows).map(|_| awkward_page(&mut random, height)).collect();
        let right: Vec<_> = (0..columns).map(|_| awkward_page(&mut random, right_height)).collect();
        let [left, right] =
            [&left, &right].map(|all| all.iter().map(Stored::page).collect::<Vec<_>>());
        let old = vec![Stored::new(Format::Bf16, 32, &random.tile()).values(); 4];
        assert_same_on_every_set((case, mode), |unit| {
            let mut dst = old.clone();
            unit.matmul(mode, &left, &right, transpose, &mut dst);
            dst
        });
    }
}

#[test]
fn one_row_times_many_pages_gives_the_same_bits_on_every_instruction_set() {
    let mut random = Random(2);
    for case in 0..120 {
        let (mode, left) = (random.mode(false), awkward_page(&mut random, 1));
        let format = [Format::Bf16, Format::Bfp8, Format::Bfp4][case % 3];
        let pages = std::iter::repeat_with(|| awkward_page(&mut random, 32));
        let right: Vec<_> = pages.filter(|page| page.format == format).take(1 + case % 8).collect();
        let right: Vec<_> = right.iter().map(Stored::page).collect();
        let old = vec![Stored::new(Format::Bf16, 32, &random.tile()).values(); 8];
        assert_same_on_every_set((case, mode), |unit| {
            let mut dst = old.clone();
            unit.matmul(mode, &[left.page()], &right, false, &mut dst);
            dst
        });
    }
}

#[test]
fn block_float_of_every_exponent_gives_the_same_bits_on_every_instruction_set() {
    let mut random = Random(11);
    let left = Stored::new(Format::Bf16, 1, &random.tile());
    for format in [Format::Bfp8, Format::Bfp4] {
        let mut right = Stored::new(format, 32, &random.tile());
        for exponent in 0..=255 {
            right.bytes[..64].fill(exponent);
            let mode = random.mode(false);
            assert_same_on_every_set((format, exponent), |unit| {
                // Two of the three pages are taken as a pair.
                let mut dst = [Tile::ZERO; 4];
                unit.matmul(mode, &[left.page()], &[right.page(); 3], false, &mut dst);
                unit.copy(mode, right.page(), false, &mut dst[3]);
                dst
            });
        }
    }
}

#[test]
fn blocks_of_ordinary_pages_give_the_same_bits_on_every_instruction_set() {
    let mut random = Random(13);
    for case in 0..200 {
        let (mode, transpose) = (random.mode(false), case % 3 == 0);
        let height = [32, 1, 32, random.pick(&TILE_HEIGHTS)][case % 4];
        let (rows, columns) = random.pick(&[(1, 1), (1, 3), (2, 2)]);
        let mut pages = |count, formats: &[Format], height| {
            let format = random.pick(formats);
            let mut page = || {
                let (values, blank) = (random.tile(), random.bits() as usize % TILE);
                let value = |r: usize, c| values.rows()[r][c] * 2f32.powi((r * c % 7) as i32);
                Stored::new(
                    format,
                    height,
                    &tile(|r, c| if r == blank { 0.0 } else { value(r, c) }),
                )
            };
            Vec::from_iter((0..count).map(|_| page()))
        };
        let left = pages(rows, &[Format::Bf16, FLOATS[case / 2 % 4]], height);
        let right = pages(columns, &FLOATS, 32);
        let [left, right] = [&left, &right].map(|all| Vec::from_iter(all.iter().map(Stored::page)));
        assert_same_on_every_set((case, mode), |unit| {
            let mut dst = [Tile::ZERO; 4];
            (0..2).for_each(|_| unit.matmul(mode, &left, &right, transpose, &mut dst));
            dst
        });
    }
}

#[test]
fn sums_that_are_denormal_or_minus_zero_give_the_same_bits_on_every_instruction_set() {
    let (mode, ulp) = (fast(Fidelity::HiFi4, true), 2f32.powi(-7));
    let check = |case: f32, left: [f32; 2], right: [f32; 2], old: f32| {
        let left = [1, 2].map(|rows| {
            Stored::new(Format::Bf16, rows, &tile(|_, k| *left.get(k).unwrap_or(&-0.0)))
        });
        let right = Stored::new(Format::Bf16, 32, &tile(|k, _| *right.get(k).unwrap_or(&0.0)));
        assert_same_on_every_set((case, old), |unit| {
            let last = |row| tile(|r, c| if (r, c) == (row, 20) { old } else { 0.0 });
            let mut dst = [Tile::ZERO, last(0), Tile::ZERO, last(1)];
            for (left, dst) in left.iter().zip(dst.chunks_mut(2)) {
                unit.matmul(mode, &[left.page()], &[right.page(); 2], false, dst);
            }
            dst
        });
    };
    for scale in (-70..-50).map(|power| 2f32.powi(power)) {
        // The two products cancel, but for their last bit.
        let [left, right] = [[1.0 + ulp, -1.0], [1.0 + ulp, 1.0 + 2.0 * ulp]];
        check(scale, left.map(|it| it * scale), right.map(|it| it * scale), 0.0);
        check(scale, [-scale, 0.0], [scale, 0.0], (scale * scale).next_up());
    }
    for old in [-0.0, 1e-40] {
        check(0.0, [-0.0; 2], [1.0; 2], old);
    }
}

#[test]
fn elementwise_work_gives_the_same_bits_on_every_instruction_set() {
    let mut random = Random(2);
    for case in 0..100 {
        let (mode, height) = (random.mode(case % 2 == 0), random.pick(&TILE_HEIGHTS));
        let (a, b) = (awkward_page(&mut random, height), awkward_page(&mut random, height));
        let (op, broadcast) = (random.pick(&OPS), random.pick(&BROADCASTS));
        assert_same_on_every_set((case, mode), |unit| {
            let mut dst = [Tile::ZERO; 2];
            unit.copy(mode, a.page(), case % 3 == 0, &mut dst[0]);
            unit.binary(mode, op, a.page(), b.page(), broadcast, true, &mut dst[1]);
            unit.vector_binary(mode, op, [0, 1, 0], 32, &mut dst);
            let mut out = b.bytes.clone();
            unit.pack(mode, &dst[0], b.format, height, case % 5 == 0, &mut out);
            // The packed bytes must be equal even where they are a NaN's.
            out.resize(4 * TILE * TILE, 0);
            let bytes = out.chunks(TILE * TILE).map(|part| tile(|r, c| part[r * TILE + c].into()));
            Vec::from_iter(bytes.chain([dst[1].clone()]))
        });
    }
}

#[test]
fn whole_pages_of_bf16_give_the_same_bits_on_every_instruction_set() {
    let mut random = Random(12);
    for case in 0..300 {
        let (mode, op, broadcast) = (random.mode(false), OPS[case % 3], BROADCASTS[case % 4]);
        let reduction = Reduction {
            pool: random.pick(&[Pool::Sum, Pool::Max]),
            dim: ReduceDim::Row,
            fresh: case % 5 > 1,
        };
        let old = random.tile();
        let pages = std::iter::repeat_with(|| awkward_page(&mut random, 32));
        let pages = Vec::from_iter(pages.filter(|page| page.format == Format::Bf16).take(2));
        let (a, b) = (pages[0].page(), pages[1].page());
        assert_same_on_every_set((case, mode, op, broadcast, reduction), |unit| {
            let mut dst = vec![Stored::new(Format::Bf16, 32, &old).values(); 3];
            unit.binary(mode, op, a, b, broadcast, false, &mut dst[0]);
            unit.reduce(mode, reduction, a, b, &mut dst[1]);
            unit.matmul(mode, &[a], &[b], false, &mut dst[2..]);
            for register in [0, 2] {
                let mut out = vec![0; 2 * TILE * TILE];
                unit.pack(mode, &dst[register], Format::Bf16, 32, false, &mut out);
                let words = out.as_chunks().0;
                dst.push(tile(|r, c| u16::from_le_bytes(words[r * TILE + c]).into()));
            }
            dst
        });
    }
}

#[test]
fn sums_products_and_row_reductions_of_any_pages_give_the_same_bits_on_every_instruction_set() {
    let mut random = Random(14);
    for case in 0..400 {
        let (mode, op, broadcast) = (random.mode(false), OPS[case % 3], BROADCASTS[case % 4]);
        let [a, b] = [(); 2].map(|()| random.pick(&TILE_HEIGHTS));
        let (a, b) = (awkward_page(&mut random, a), awkward_page(&mut random, b));
        let scaler = if case % 5 == 0 { &b } else { &Stored::filled(Format::Bf16, 1.0) };
        let (pool, fresh) = (random.pick(&[Pool::Sum, Pool::Max]), case % 7 > 3);
        let reduction = Reduction { pool, dim: ReduceDim::Row, fresh };
        let old = Stored::new(Format::Bf16, 32, &random.tile()).values();
        assert_same_on_every_set((case, mode, op, broadcast, reduction), |unit| {
            let mut dst = vec![old.clone(); 2];
            unit.binary(mode, op, a.page(), b.page(), broadcast, false, &mut dst[0]);
            unit.reduce(mode, reduction, a.page(), scaler.page(), &mut dst[1]);
            dst
        });
    }
}

#[test]
fn the_vector_units_functions_give_the_same_bits_on_every_instruction_set() {
    let mut random = Random(12);
    for &function in FUNCTIONS.iter() {
        let mode = random.mode(false);
        let operands = [(); 4].map(|()| awkward_page(&mut random, 32).values());
        assert_same_on_every_set((function, mode), |unit| {
            let mut dst = operands.clone();
            unit.vector(mode, function, [0, 1, 2, 3].map(Input::Register), (0, 0xF, 32), &mut dst);
            dst
        });
    }
}

/// Small whole numbers, which every format, fidelity and 32-bit sum holds exactly.
fn small_page(random: &mut Random, format: Format, rows: u32) -> Stored {
    Stored::new(format, rows, &tile(|_, _| random.pick(&[-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0])))
}

#[test]
fn a_block_adds_each_product_to_its_own_register() {
    let (mut random, mut unit) = (Random(3), Unit::new());
    let shapes = [(4, 2), (2, 4), (1, 16), (16, 1), (4, 4), (3, 1), (1, 1), (2, 2), (1, 3), (2, 2)];
    for (case, (rows, columns)) in shapes.into_iter().enumerate() {
        let mode = Mode { fp32_registers: true, ..random.mode(case % 4 == 3) };
        let (height, transpose) = (TILE_HEIGHTS[5 - case % 6], case % 3 == 1);
        let formats = [random.pick(&FLOATS), random.pick(&FLOATS)];
        let left: Vec<_> = (0..rows).map(|_| small_page(&mut random, formats[0], height)).collect();
        let right: Vec<_> = (0..columns).map(|_| small_page(&mut random, formats[1], 32)).collect();
        let pages = [&left, &right].map(|all| all.iter().map(Stored::page).collect::<Vec<_>>());
        let mut dst = vec![tile(|_, _| 0.5); rows * columns];
        unit.matmul(mode, &pages[0], &pages[1], transpose, &mut dst);
        for (index, got) in dst.iter().enumerate() {
            let (a, b) = (left[index / columns].values(), right[index % columns].values());
            let b = |k: usize, c: usize| if transpose { b.rows()[c][k] } else { b.rows()[k][c] };
            let want = tile(|r, c| (0..TILE).map(|k| a.rows()[r][k] * b(k, c)).sum::<f32>() + 0.5);
            assert_eq!(difference(&want, got), None, "case {case}, register {index}");
        }
    }
}

#[test]
fn a_broadcast_repeats_the_first_row_column_or_element_of_the_second_operand() {
    let (mut random, mut unit) = (Random(4), Unit::new());
    for case in 0..48 {
        let (op, broadcast) = (OPS[case % 3], BROADCASTS[case % 4]);
        let (mode, accumulate) = (random.mode(case / 12 % 2 == 0), case < 24);
        let format = random.pick(&FLOATS);
        let (a, b) = (small_page(&mut random, format, 32), small_page(&mut random, format, 32));
        let mut got = tile(|_, _| 0.5);
        unit.binary(mode, op, a.page(), b.page(), broadcast, accumulate, &mut got);
        let (a, b) = (a.values(), b.values());
        let want = tile(|r, c| {
            let (a, b) = (a.rows()[r][c], b.rows()[[r, 0, r, 0][case % 4]][[c, c, 0, 0][case % 4]]);
            [a + b, a - b, a * b][case % 3] + if accumulate { 0.5 } else { 0.0 }
        });
        assert_eq!(difference(&want, &got), None, "{op:?}, {broadcast:?}, {mode:?}");
    }
}

#[test]
fn copying_and_packing_a_page_gives_it_back_in_every_format_and_height() {
    let (mut random, mut unit) = (Random(5), Unit::new());
    for &format in Format::ALL.iter().filter(|&&format| format != Format::F64) {
        for rows in TILE_HEIGHTS {
            let mode = Mode { fp32_registers: true, ..random.mode(rows % 4 == 0) };
            let bytes = tile(|_, _| (random.bits() >> 24) as f32);
            let page =
                Stored::new(format, rows, &if format.is_float() { random.tile() } else { bytes });
            let (mut dst, mut out) = (Tile::ZERO, vec![0; page.bytes.len()]);
            unit.copy(mode, page.page(), true, &mut dst);
            if format.is_float() {
                assert_eq!(difference(&dst, &page.values()), None, "{format}, {rows} rows");
            }
            unit.pack(mode, &dst, format, rows, false, &mut out);
            assert!(out == page.bytes, "{format}, {rows} rows");
        }
    }
}

#[test]
fn integer_operands_give_integer_results() {
    let (a, b) = (Stored::filled(Format::U8, 200.0), Stored::filled(Format::U8, 3.0));
    let (mode, mut unit, mut dst) = (fast(Fidelity::HiFi4, true), Unit::new(), [Tile::ZERO]);
    unit.matmul(mode, &[a.page()], &[b.page()], false, &mut dst);
    unit.binary(mode, Binary::Sub, b.page(), a.page(), Broadcast::None, true, &mut dst[0]);
    assert!(dst[0].0.iter().all(|value| value.to_bits() == 32 * 600 - 197));
}

#[test]
fn fast_mode_ignores_denormal_operands_and_keeps_nan_and_infinity() {
    let mut unit = Unit::new();
    for (a, b, want) in
        [(1e-39, 1e38, 0.0), (0.0, f32::NAN, f32::NAN), (1.5, f32::INFINITY, f32::INFINITY)]
    {
        for (&fidelity, rows) in Fidelity::ALL.iter().zip([1, 32, 4, 32]) {
            for (a, b) in [(a, b), (b, a)] {
                let a = Stored::new(Format::Bf16, rows, &tile(|_, _| a));
                let (b, mut dst) = (Stored::filled(Format::Bf16, b), [Tile::ZERO]);
                unit.matmul(fast(fidelity, rows == 4), &[a.page()], &[b.page()], false, &mut dst);
                assert_eq!(dst[0].0[0].to_string(), f32::to_string(&want), "{fidelity}");
            }
        }
    }
}
