//! Values that cards have given, and those that follow from the documented rules.
#![expect(clippy::excessive_precision, reason = "the values are written out exactly")]

use Fidelity::{HiFi2, HiFi3, HiFi4, LoFi};

use super::super::{Binary, Broadcast};
use super::*;

fn binary(mode: Mode, op: Binary, format: Format, a: f32, b: f32) -> f32 {
    let (a, b, mut dst) = (Stored::filled(format, a), Stored::filled(format, b), Tile::ZERO);
    Unit::new().binary(mode, op, a.page(), b.page(), Broadcast::None, false, &mut dst);
    dst.0[0]
}

/// `old` plus the dot product of `left` and `right`, which are padded with zeros.
fn dot(mode: Mode, old: f32, left: &[f32], right: &[f32]) -> f32 {
    let left = Stored::new(Format::F32, 1, &tile(|_, k| left.get(k).copied().unwrap_or(0.0)));
    let right = Stored::new(Format::F32, 32, &tile(|k, _| right.get(k).copied().unwrap_or(0.0)));
    let mut dst = [tile(|_, _| old)];
    Unit::new().matmul(mode, &[left.page()], &[right.page()], false, &mut dst);
    dst[0].0[0]
}

/// The first values of a page that held `old`, if any, after `row` is packed into it.
fn packed(mode: Mode, format: Format, old: Option<f32>, row: &[f32]) -> Vec<f32> {
    let mut page = Stored::filled(format, old.unwrap_or(0.0));
    let register = tile(|_, column| row.get(column).copied().unwrap_or(0.0));
    Unit::new().pack(mode, &register, format, 32, old.is_some(), &mut page.bytes);
    page.values().0[..row.len()].to_vec()
}

#[test]
fn products_match_those_reported_from_cards() {
    let mul = |fidelity, a, b| binary(exact(fidelity, false), Binary::Mul, Format::Bf16, a, b);
    assert_eq!(mul(HiFi2, 1.3125, 7.96875), 10.4375);
    assert_eq!(mul(HiFi4, 1.3125, 7.96875), 10.5);
    assert_eq!(mul(HiFi4, -3.640625, 0.298828125), -1.09375);
    assert_eq!(mul(HiFi4, -3.640625, 0.30078125), -1.1015625);
    assert_eq!(mul(HiFi4, 508.0, 748.0), 378880.0);
    assert_eq!(mul(HiFi4, 748.0, 508.0), 380928.0);
}

#[test]
fn singles_lose_a_small_difference_on_the_matrix_unit_but_not_on_the_vector_unit() {
    let (mode, small) = (exact(HiFi4, true), 0.00030171126);
    assert_eq!(binary(mode, Binary::Sub, Format::F32, 1.0, small), 1.0);

    let (mut unit, mut dst) = (Unit::new(), [Tile::ZERO; 2]);
    unit.copy(mode, Stored::filled(Format::F32, 1.0).page(), true, &mut dst[0]);
    unit.copy(mode, Stored::filled(Format::F32, small).page(), true, &mut dst[1]);
    unit.vector_binary(mode, Binary::Sub, [0, 1, 1], 32, &mut dst);
    assert_eq!(dst[1].0[0], 1.0 - small);
}

#[test]
fn each_fidelity_multiplies_its_own_bits_in_both_modes() {
    let x = 1.9921875;
    for mode in [fast, exact] {
        let all = |a, b| [LoFi, HiFi2, HiFi3, HiFi4].map(|f| dot(mode(f, true), 0.0, &[a], &[b]));
        assert_eq!(all(x, 1.0), [1.984375, 1.984375, x, x]);
        assert_eq!(all(1.0, x), [1.9375, x, x, x]);
        assert_eq!(all(x, x)[2..], [x * x - 0.0078125 * 0.0546875, x * x]);
        // The tenth fraction bit counts on the left only.
        let tenth = 1.0 + 1.0 / 1024.0;
        assert_eq!([all(tenth, 1.0)[3], all(1.0, tenth)[3]], [tenth, 1.0]);

        let mul = |f, a, b| binary(mode(f, true), Binary::Mul, Format::Bf16, a, b);
        assert_eq!([mul(LoFi, x, 1.0), mul(LoFi, 1.0, x)], [1.9375, 1.984375]);
        assert_eq!(mul(HiFi3, x, x), all(x, x)[2]);
    }
}

#[test]
fn products_are_aligned_within_their_group_of_eight() {
    let sum = |first, gap| {
        let row = [&[first][..], &vec![0.0; gap], &[1.0; 7]].concat();
        dot(exact(HiFi4, true), 0.0, &row, &[1.0; 32])
    };
    assert_eq!([sum(4096.0, 0), sum(2048.0, 0)], [4096.0, 2062.0]);
    assert_eq!([sum(4096.0, 7), sum(2048.0, 7)], [4103.0, 2055.0]);
}

#[test]
fn a_sum_of_ones_in_a_16_bit_register_stops_at_8192() {
    let step = |old| dot(exact(LoFi, false), old, &[1.0; 32], &[1.0; 32]);
    assert_eq!([step(8128.0), step(8192.0)], [8192.0, 8192.0]);
}

#[test]
fn the_matrix_unit_never_makes_a_nan() {
    let (mode, infinity) = (exact(HiFi4, true), f32::INFINITY);
    let bits = |op, a, b| binary(mode, op, Format::Bf16, a, b).to_bits();
    assert_eq!(bits(Binary::Mul, 0.0, f32::NAN), 0);
    assert_eq!(bits(Binary::Sub, infinity, infinity), 0);
    assert_eq!(bits(Binary::Mul, -1e-30, 1e-30), 0);
    assert_eq!(bits(Binary::Mul, 1e-39, 1e38), 0);
    assert_eq!(bits(Binary::Add, f32::NAN, 1.0), infinity.to_bits());
    assert_eq!(dot(mode, 0.0, &[0.0, 2.0], &[f32::NAN, 3.0]), 6.0);
    assert_eq!(dot(mode, 0.0, &[-1e30], &[1e30]), -infinity);

    let mut dst = Tile::ZERO;
    Unit::new().copy(mode, Stored::filled(Format::Bf16, f32::NAN).page(), false, &mut dst);
    assert_eq!(dst.0[0], infinity);
}

#[test]
fn unpacking_singles_truncates_unless_it_is_direct() {
    let page = Stored::filled(Format::F32, f32::from_bits(0x3FFF_FFFF));
    let copy = |fp32_registers, direct| {
        let mut dst = Tile::ZERO;
        Unit::new().copy(fast(HiFi4, fp32_registers), page.page(), direct, &mut dst);
        dst.0[0].to_bits()
    };
    assert_eq!([copy(true, true), copy(true, false)], [0x3FFF_FFFF, 0x3FFF_E000]);
    assert_eq!([copy(false, true), copy(false, false)], [0x3FFF_0000; 2]);
}

#[test]
fn malformed_block_float_unpacks_as_on_a_card() {
    let mut page = Stored::filled(Format::Bfp8, 0.0);
    page.bytes[0] = 2;
    page.bytes[64..67].copy_from_slice(&[0x80, 0x01, 0xC0]);
    let mut dst = Tile::ZERO;
    Unit::new().copy(exact(HiFi4, false), page.page(), false, &mut dst);
    assert_eq!([0, 1, 2].map(|at| dst.0[at].to_bits()), [0xFF80_0000, 252 << 23, 0x8100_0000]);
}

#[test]
fn the_packer_rounds_ties_away_and_has_no_nan_denormal_or_negative_zero() {
    let row = [257.0, -257.0, 256.99, f32::NAN, -f32::NAN, 1e-39, -0.0];
    let want = [258.0, -258.0, 256.0, f32::INFINITY, f32::NEG_INFINITY, 0.0, 0.0];
    let bits = |values: &[f32]| values.iter().map(|value| value.to_bits()).collect::<Vec<_>>();
    assert_eq!(bits(&packed(fast(HiFi4, true), Format::Bf16, None, &row)), bits(&want));
    assert_eq!(bits(&packed(fast(HiFi4, true), Format::F32, None, &row)), bits(&row));
}

#[test]
fn the_packer_rounds_block_float_twice_unless_it_is_precise() {
    let mode = fast(HiFi4, true);
    let row = [100.0, 32.25, -2.5, 127.0, -0.25, -15.0];
    assert_eq!(packed(mode, Format::Bfp8, None, &row), [100.0, 33.0, -3.0, 127.0, 0.0, -15.0]);
    assert_eq!(packed(mode, Format::Bfp4, None, &row), [96.0, 32.0, 0.0, 112.0, 0.0, 0.0]);
    assert_eq!(packed(mode, Format::Bfp8, None, &[127.5]), [128.0]);
    let precise = Mode { precise_bfp8: true, ..mode };
    assert_eq!(packed(precise, Format::Bfp8, None, &[127.5, 32.25]), [127.0, 32.0]);
}

#[test]
fn the_packer_accumulates_to_nearest_even() {
    let mode = fast(HiFi4, true);
    assert_eq!(packed(mode, Format::Bf16, Some(256.0), &[1.0, 3.0]), [256.0, 260.0]);
    assert_eq!(packed(mode, Format::F32, Some(256.0), &[1.0, 0.25]), [257.0, 256.25]);
    assert_eq!(packed(mode, Format::F32, Some(2e-38), &[-1.9e-38]), [0.0]);
}

#[test]
fn the_vector_unit_truncates_sums_and_rounds_products_in_a_16_bit_register() {
    let vector = |fp32_registers, op, a, b| {
        let (mode, mut unit, mut dst) = (fast(HiFi4, fp32_registers), Unit::new(), [Tile::ZERO; 3]);
        unit.fill(mode, a, &mut dst[0]);
        unit.fill(mode, b, &mut dst[1]);
        unit.vector_binary(mode, op, [0, 1, 2], 32, &mut dst);
        dst[2].0[1023]
    };
    assert_eq!(vector(false, Binary::Add, 256.0, 1.75), 256.0);
    assert_eq!(vector(false, Binary::Add, 257.9, 0.0), 256.0);
    assert_eq!(vector(false, Binary::Mul, 7.0, 37.0), 260.0);
    assert_eq!(vector(false, Binary::Mul, 9.0, 29.0), 260.0);
    assert_eq!(vector(false, Binary::Mul, 0.0, f32::INFINITY), 0.0);
    assert_eq!(vector(true, Binary::Mul, 0.0, f32::INFINITY).to_bits(), 0x7FC0_0000);
    assert_eq!(vector(true, Binary::Mul, 1e-20, 1e-20), 0.0);
}
