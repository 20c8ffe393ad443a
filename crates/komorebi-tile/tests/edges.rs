//! Rounding, refusals and sizes at the edges.

use half::{bf16, f16};
use komorebi_tile::*;

const TILES: Paging = Paging::Tiles { rows: 32 };

/// One row, through a page of `format` and back out as `to`.
fn through(
    from: Scalar,
    bytes: &[u8],
    format: Format,
    to: Scalar,
) -> Result<Vec<u8>, Unrepresentable> {
    let length = bytes.len() / from.bytes();
    let source = Strided::new(bytes, from, 0, &[length], &[1]).unwrap();
    let geometry = source.geometry(format, Paging::Rows).unwrap();
    let (mut page, mut out) = (vec![0; geometry.page_bytes()], vec![0; length * to.bytes()]);
    encode(&geometry, &source, 0, &mut page)?;
    decode(&geometry, 0, &page, to, 0, &mut out)?;
    Ok(out)
}

fn doubles(values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Tries every midpoint between neighbours of a 16-bit float, and the doubles beside it.
fn rounds_once(scalar: Scalar, infinity: u16, value: fn(u16) -> f64) {
    let (mut inputs, mut want) = (vec![], vec![]);
    for low in 0..infinity {
        let step = if low + 1 == infinity {
            value(low) - value(low - 1)
        } else {
            value(low + 1) - value(low)
        };
        let middle = value(low) + step / 2.0;
        inputs.extend([value(low), middle.next_down()]);
        want.extend([low, low].map(u16::to_le_bytes));
        if low + 1 < infinity {
            inputs.extend([middle, -middle.next_up()]);
            want.extend([low + low % 2, (low + 1) | 0x8000].map(u16::to_le_bytes));
        } else {
            let refusal = through(Scalar::F64, &doubles(&[middle]), Format::F64, scalar);
            assert_eq!(refusal, Err(Unrepresentable { index: 0, value: middle }));
        }
    }
    assert!(through(Scalar::F64, &doubles(&inputs), Format::F64, scalar).unwrap() == want.concat());
    let all: Vec<u8> = (0..=infinity).flat_map(u16::to_le_bytes).collect();
    let wide: Vec<f64> = (0..=infinity).map(value).collect();
    assert!(through(scalar, &all, Format::F32, Scalar::F64).unwrap() == doubles(&wide));
}

#[test]
fn doubles_round_once_to_sixteen_bits() {
    for isa in Isa::available() {
        isa.activate();
        rounds_once(Scalar::Bf16, 0x7F80, |bits| bf16::from_bits(bits).into());
        rounds_once(Scalar::F16, 0x7C00, |bits| f16::from_bits(bits).into());
    }
}

#[test]
fn just_the_finite_numbers_that_would_become_infinite_are_refused() {
    for (format, largest, step) in
        [(Format::F32, f32::MAX, 104), (Format::Bf16, bf16::MAX.into(), 120)]
    {
        let limit = f64::from(largest) + 2_f64.powi(step - 1);
        let fine = doubles(&[limit.next_down(), f64::NEG_INFINITY]);
        let back = through(Scalar::F64, &fine, format, Scalar::F64).unwrap();
        assert!(back == doubles(&[largest.into(), f64::NEG_INFINITY]));
        let bad = doubles(&[1.0, -limit]);
        let refusal = through(Scalar::F64, &bad, format, Scalar::F64);
        assert_eq!(refusal, Err(Unrepresentable { index: 1, value: -limit }));
        assert!(
            !surely_fit(Scalar::F64, &bad, format) && surely_fit(Scalar::F64, &bad[..8], format)
        );
    }
    assert!(through(Scalar::F32, &f32::MAX.to_le_bytes(), Format::Bf16, Scalar::F32).is_err());
    assert!(through(Scalar::U32, &70_000_u32.to_le_bytes(), Format::U32, Scalar::F16).is_err());
}

#[test]
fn large_integers_round_once() {
    let above_a_tie = (1u64 << 63) + (1 << 55) + 1;
    let out = through(Scalar::U64, &above_a_tie.to_le_bytes(), Format::Bf16, Scalar::U64);
    assert_eq!(out.unwrap(), ((1u64 << 63) + (1 << 56)).to_le_bytes());
}

#[test]
fn every_nan_becomes_the_same_bf16() {
    let nans = doubles(&[f64::NAN, -f64::NAN, f64::from_bits(0x7FF0_0000_0000_0001)]);
    let out = through(Scalar::F64, &nans, Format::Bf16, Scalar::Bf16).unwrap();
    assert_eq!(out, [0xC0, 0x7F].repeat(3));
}

#[test]
fn integer_formats_refuse_what_they_cannot_hold() {
    for bad in [0.5, -1.0, 4294967296.0, 1e300, f64::INFINITY, f64::NAN] {
        let error = through(Scalar::F64, &doubles(&[4294967295.0, bad]), Format::U32, Scalar::U32);
        let error = error.unwrap_err();
        assert_eq!((error.index, error.value.to_bits()), (1, bad.to_bits()));
    }
    let error = through(Scalar::I32, &256i32.to_le_bytes(), Format::I32, Scalar::U8);
    assert_eq!(error, Err(Unrepresentable { index: 0, value: 256.0 }));
}

#[test]
fn the_first_bad_element_in_row_major_order_is_named() {
    let mut values = [1.0; 2 * 40];
    (values[20], values[41]) = (300.0, 400.0);
    let bytes = doubles(&values);
    let source = Strided::new(&bytes, Scalar::F64, 0, &[2, 40], &[40, 1]).unwrap();
    let outcome = encode(&source.geometry(Format::U8, TILES).unwrap(), &source, 0, &mut [0; 1024]);
    assert_eq!(outcome, Err(Unrepresentable { index: 20, value: 300.0 }));
}

#[test]
fn padding_that_does_not_fit_is_ignored() {
    let mut page = f32::NAN.to_le_bytes().repeat(1024);
    page[..4].copy_from_slice(&7f32.to_le_bytes());
    let mut out = [0];
    let geometry = Geometry::new(1, 1, 1, Format::F32, TILES).unwrap();
    decode(&geometry, 0, &page, Scalar::U8, 0, &mut out).unwrap();
    assert_eq!(out, [7]);
}

#[test]
fn tiles_have_the_sizes_of_tt_metal() {
    let sizes: Vec<u32> = Format::ALL.iter().map(|format| format.tile_bytes()).collect();
    assert_eq!(sizes, [2048, 4096, 8192, 1088, 576, 4096, 4096, 2048, 1024]);
    assert_eq!(
        TILE_HEIGHTS.map(|rows| Format::Bfp8.short_tile_bytes(rows)),
        [48, 80, 144, 272, 544, 1088]
    );
}

#[test]
fn names_and_codes_lead_back_to_their_owners() {
    for &format in Format::ALL {
        assert_eq!(format.to_string().parse(), Ok(format));
        assert_eq!(Format::from_code(format.code()), Some(format));
    }
    for &fidelity in Fidelity::ALL {
        assert_eq!(fidelity.to_string().parse(), Ok(fidelity));
        assert_eq!(Fidelity::from_phases(fidelity.phases()), Some(fidelity));
    }
    for &scalar in Scalar::ALL {
        assert_eq!(Scalar::from_code(scalar.code()), Some(scalar));
        assert_eq!(scalar.name(), format!("{scalar:?}").to_lowercase());
    }
    let error = "hifi".parse::<Fidelity>().unwrap_err().to_string();
    assert_eq!(error, "`hifi` is not a fidelity; use one of lofi, hifi2, hifi3, hifi4");
}

#[test]
fn empty_arrays_have_no_pages_however_large_their_other_axes() {
    for paging in [TILES, Paging::Rows] {
        for shape in [[1 << 60, usize::MAX, 0], [1 << 60, 0, 5], [0, usize::MAX, 5]] {
            let geometry = Geometry::of_shape(&shape, Format::F32, paging).unwrap();
            assert_eq!((geometry.pages(), geometry.bands(), geometry.elements()), (0, 0, 0));
        }
    }
}

#[test]
fn impossible_geometries_and_views_are_refused() {
    use GeometryError::*;
    assert_eq!(Geometry::new(1 << 58, 1, 1, Format::F32, TILES), Err(Overflow));
    assert_eq!(
        Geometry::new(1, 1, 1, Format::Bfp8, Paging::Rows),
        Err(BlockFloatRows(Format::Bfp8))
    );
    assert_eq!(Geometry::new(1, 1, 1 << 30, Format::F32, Paging::Rows), Err(PageTooLarge(1 << 32)));
    assert_eq!(Geometry::new(1, 1, 1, Format::F32, Paging::Tiles { rows: 3 }), Err(TileHeight(3)));

    let view = |offset, shape: &[usize], strides: &[isize]| {
        Strided::new(&[0; 17], Scalar::F32, offset, shape, strides).is_some()
    };
    assert!(view(3, &[4], &[-1]));
    assert!(!view(2, &[4], &[-1]));
    assert!(!view(4, &[], &[]));
    assert!(!view(0, &[1], &[]));
    assert!(!view(0, &[usize::MAX; 3], &[isize::MAX; 3]));
}
