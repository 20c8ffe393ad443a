//! Reductions and transposition.

use komorebi_tile::TILE_HEIGHTS;

use super::super::{Pool, ReduceDim, Reduction};
use super::*;

const DIMS: [ReduceDim; 3] = [ReduceDim::Row, ReduceDim::Column, ReduceDim::Scalar];

/// `value` in the first row of each face, and rubbish that must not be read in the others.
fn scaler(value: f32) -> Stored {
    Stored::new(Format::Bf16, 32, &tile(|row, _| if row % 16 == 0 { value } else { f32::NAN }))
}

fn reduced(mode: Mode, pool: Pool, dim: ReduceDim, page: &Stored, scaler: &Stored) -> Tile {
    let (reduction, mut dst) = (Reduction { pool, dim, fresh: true }, Tile::ZERO);
    Unit::new().reduce(mode, reduction, page.page(), scaler.page(), &mut dst);
    dst
}

#[test]
fn reductions_pool_two_pages_into_the_first_column_row_or_element() {
    let (mut random, mut unit) = (Random(6), Unit::new());
    for case in 0..72 {
        let (dim, pool) = (DIMS[case % 3], [Pool::Sum, Pool::Max][case / 3 % 2]);
        let mode = Mode { fp32_registers: true, ..random.mode(case / 6 % 2 == 0) };
        let height = TILE_HEIGHTS[case / 12];
        // A sum of a few ones fits every fidelity, and negative maxima must beat the cleared zero.
        let mut value = |_, _| match pool {
            Pool::Sum => random.pick(&[-1.0, 0.0, 1.0]),
            Pool::Max => -f32::from((random.bits() % 200) as u8) - 1.0,
        };
        let pages = [(); 2].map(|()| Stored::new(Format::Bf16, height, &tile(&mut value)));
        let mut got = Tile::ZERO;
        for (page, fresh) in pages.iter().zip([true, false]) {
            let reduction = Reduction { pool, dim, fresh };
            unit.reduce(mode, reduction, page.page(), scaler(0.5).page(), &mut got);
        }
        let mut want = [[None::<f32>; TILE]; TILE];
        for values in pages.iter().map(Stored::values) {
            for (index, value) in values.0[..height as usize * TILE].iter().enumerate() {
                let (row, column, scale) = match dim {
                    ReduceDim::Row => (index / TILE, 0, 0.5),
                    ReduceDim::Column => (0, index % TILE, 0.5),
                    ReduceDim::Scalar => (0, 0, 0.25),
                };
                let (slot, value) = (&mut want[row][column], value * scale);
                let pooled =
                    |old: f32| if pool == Pool::Sum { old + value } else { old.max(value) };
                *slot = Some(slot.map_or(value, pooled));
            }
        }
        let want = tile(|row, column| want[row][column].unwrap_or(0.0));
        assert_eq!(difference(&want, &got), None, "{pool:?}, {dim:?}, {height} rows, {mode:?}");
    }
}

#[test]
fn a_zero_in_the_scaler_masks_its_elements() {
    let first_20 = tile(|row, column| f32::from(row % 16 == 0 && column < 20));
    let first_20 = Stored::new(Format::Bf16, 32, &first_20);
    let page = Stored::new(Format::Bf16, 32, &tile(|_, column| column as f32 - 40.0));
    for mode in [fast(Fidelity::HiFi4, true), exact(Fidelity::HiFi4, true)] {
        let last_row = |pool| reduced(mode, pool, ReduceDim::Row, &page, &first_20).rows()[31][0];
        assert_eq!([last_row(Pool::Sum), last_row(Pool::Max)], [190.0 - 800.0, -21.0]);
    }
}

#[test]
fn a_maximum_uses_only_the_exponent_of_its_scaler() {
    let page = Stored::filled(Format::Bf16, 5.0);
    let dst =
        reduced(fast(Fidelity::LoFi, false), Pool::Max, ReduceDim::Column, &page, &scaler(-3.0));
    assert_eq!(dst.0[0], 10.0);
}

#[test]
fn row_sums_keep_more_of_the_data_at_lofi_than_column_sums() {
    let page = Stored::filled(Format::Bf16, 2.0 - 1.0 / 128.0);
    for mode in [fast(Fidelity::LoFi, true), exact(Fidelity::LoFi, true)] {
        let mean = |dim| reduced(mode, Pool::Sum, dim, &page, &scaler(1.0 / 32.0)).0[0];
        assert_eq!([mean(ReduceDim::Row), mean(ReduceDim::Column)], [2.0 - 1.0 / 64.0, 1.9375]);
    }
}

#[test]
fn an_exact_row_sum_is_the_product_with_a_column_of_scalers() {
    let mut random = Random(7);
    for _ in 0..16 {
        let (mode, weight) = (random.mode(true), random.normal());
        let page = Stored::new(random.pick(&FLOATS), 32, &random.tile());
        let sums = reduced(mode, Pool::Sum, ReduceDim::Row, &page, &scaler(weight));
        let column = Stored::new(Format::Bf16, 32, &tile(|_, c| if c == 0 { weight } else { 0.0 }));
        let mut product = [Tile::ZERO];
        Unit::new().matmul(mode, &[page.page()], &[column.page()], false, &mut product);
        assert_eq!(difference(&sums, &product[0]), None, "{mode:?}");
    }
}

#[test]
fn reductions_give_the_same_bits_on_every_instruction_set() {
    let mut random = Random(8);
    for case in 0..36 {
        let (mode, pool) = (random.mode(case % 2 == 0), random.pick(&[Pool::Sum, Pool::Max]));
        let reduction = Reduction { pool, dim: DIMS[case % 3], fresh: case < 18 };
        let [page, scaler] =
            [(); 2].map(|()| Stored::new(random.pick(&FLOATS), 32, &random.tile()));
        assert_same_on_every_set((reduction, mode), |unit| {
            let mut dst = tile(|_, _| 0.75);
            unit.reduce(mode, reduction, page.page(), scaler.page(), &mut dst);
            [dst]
        });
    }
}

#[test]
fn transposing_exchanges_rows_and_columns() {
    let mut random = Random(9);
    for (index, rows) in TILE_HEIGHTS.into_iter().enumerate() {
        let page = Stored::new(FLOATS[index % 4], rows, &random.tile());
        let values = page.values();
        for mut unit in Isa::available().into_iter().map(Unit::for_isa) {
            let mut dst = random.tile();
            let mode = Mode { fp32_registers: true, ..random.mode(index % 2 == 0) };
            unit.transpose(mode, page.page(), true, &mut dst);
            assert_eq!(difference(&tile(|r, c| values.rows()[c][r]), &dst), None, "{rows} rows");
        }
    }
}
