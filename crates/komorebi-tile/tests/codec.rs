//! `encode` and `decode` against a plain reference, on seeded random arrays.

use half::{bf16, f16};
use komorebi_tile::{Format, Isa, Paging, Scalar, Strided, TILE_HEIGHTS, decode, encode};

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.below(from.len())]
    }
}

fn write(scalar: Scalar, value: f64) -> Vec<u8> {
    match scalar {
        Scalar::F32 => (value as f32).to_le_bytes().into(),
        Scalar::F64 => value.to_le_bytes().into(),
        Scalar::Bf16 => bf16::from_f32(value as f32).to_le_bytes().into(),
        Scalar::F16 => f16::from_f32(value as f32).to_le_bytes().into(),
        _ => (value as i64).to_le_bytes()[..scalar.bytes()].into(),
    }
}

/// The nearest value that a float type holds. The tests' values all fit a single.
fn nearest(scalar: Scalar, value: f64) -> f64 {
    match scalar {
        Scalar::Bf16 => bf16::from_f32(value as f32).into(),
        Scalar::F16 => f16::from_f32(value as f32).into(),
        _ => value,
    }
}

/// A page's bytes and the values that they stand for, from values in the page's order.
fn reference(format: Format, values: &[f64]) -> (Vec<u8>, Vec<f64>) {
    if let Some(scalar) = format.scalar() {
        let bytes = values.iter().flat_map(|&value| write(scalar, value)).collect();
        return (bytes, values.iter().map(|&value| nearest(scalar, value)).collect());
    }
    let bits = if format == Format::Bfp8 { 7 } else { 3 };
    let (mut bytes, mut elements, mut stored) = (vec![], vec![], vec![]);
    for row in values.chunks(16) {
        let exponent = row.iter().map(|&x| ((x as f32).to_bits() >> 23) as u8).max().unwrap();
        bytes.push(exponent);
        let step = 2f64.powi(i32::from(exponent) - 127 - (bits - 1));
        for value in row {
            let fine = 2f64.powi(24 - bits);
            let steps = (value.abs() / step * fine).floor() / fine;
            let magnitude = steps.round_ties_even().min(2f64.powi(bits) - 1.0);
            let negative = *value < 0.0 && magnitude > 0.0;
            elements.push(u8::from(negative) << bits | magnitude as u8);
            stored.push(if negative { -magnitude * step } else { magnitude * step });
        }
    }
    bytes.resize(bytes.len().next_multiple_of(16), 0);
    if format == Format::Bfp4 {
        elements = elements.chunks(2).map(|pair| pair[0] | pair[1] << 4).collect();
    }
    bytes.extend(elements);
    (bytes, stored)
}

/// The offset and strides of a view with its axes permuted, flipped, spaced or broadcast.
fn random_view(random: &mut Random, shape: &[usize]) -> (usize, Vec<isize>, usize) {
    let mut order: Vec<usize> = (0..shape.len()).rev().collect();
    if shape.len() > 1 && random.below(2) == 0 {
        order.swap(0, 1 + random.below(4) / 3 * (shape.len() - 2));
    }
    let (mut offset, mut strides, mut span) = (0, vec![0; shape.len()], 1);
    for axis in order {
        let stride = span as isize * random.pick(&[1, 1, 1, 1, 1, 1, -1, 2, 0]);
        let reach = stride.unsigned_abs() * (shape[axis] - 1);
        offset += if stride < 0 { reach } else { 0 };
        strides[axis] = stride;
        span += reach + random.below(2);
    }
    (offset, strides, span)
}

#[test]
fn every_type_format_and_layout_agrees_with_the_reference_on_every_instruction_set() {
    for isa in Isa::available() {
        isa.activate();
        compare_with_the_reference();
    }
}

#[test]
fn komorebi_scalar_selects_the_portable_loops() {
    if let Ok(value) = std::env::var("KOMOREBI_SCALAR") {
        let expected = if value == "1" { Some(Isa::Portable) } else { Isa::available().pop() };
        return assert_eq!(Some(Isa::active()), expected);
    }
    for value in ["", "0", "1"] {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        let output = child.arg("komorebi_scalar").env("KOMOREBI_SCALAR", value).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
    }
}

fn compare_with_the_reference() {
    let mut random = Random(1);
    for case in 0..900 {
        let from = Scalar::ALL[if case % 3 == 0 { case / 3 % 12 } else { random.below(3) }];
        let format = random.pick(Format::ALL);
        let paging = match random.below(5) {
            0 if format.scalar().is_some() => Paging::Rows,
            1 => Paging::Tiles { rows: random.pick(&TILE_HEIGHTS) },
            _ => Paging::Tiles { rows: 32 },
        };
        let sizes = [1, 5, 16, 17, 32, 32, 33, 49, 64];
        let full = [2, 1 + random.below(2), random.pick(&sizes), random.pick(&sizes)];
        let shape = match random.pick(&[0, 1, 2, 2, 2, 2, 2, 2, 3, 4]) {
            1 => vec![random.pick(&[7, 2100])],
            rank => full[4 - rank..].to_vec(),
        };
        let (offset, strides, span) = random_view(&mut random, &shape);
        let whole = !Scalar::ALL[..4].contains(&from) || !format.is_float();
        let memory: Vec<f64> = (0..span)
            .map(|_| match whole {
                true => random.below(128) as f64,
                false => {
                    let value = random.below(1 << 20) as f64 - 524288.5;
                    nearest(from, value / f64::from(16 << random.below(12)))
                }
            })
            .collect();
        let bytes: Vec<u8> =
            [0].into_iter().chain(memory.iter().flat_map(|&x| write(from, x))).collect();
        let source = Strided::new(&bytes[1..], from, offset, &shape, &strides).unwrap();
        let geometry = source.geometry(format, paging).unwrap();
        let value = |mut flat: usize| {
            let mut at = offset as isize;
            for (length, stride) in shape.iter().zip(&strides).rev() {
                at += (flat % length) as isize * stride;
                flat /= length;
            }
            memory[at as usize]
        };

        let (rows, columns) = (geometry.rows(), geometry.columns());
        let (height, width, face_width) = match paging {
            Paging::Tiles { rows } => (rows as usize, 32, 16),
            Paging::Rows => (1, columns, columns),
        };
        let exact = whole && format.scalar().is_some();
        let to = random.pick(if exact { Scalar::ALL } else { &Scalar::ALL[..4] });
        let view = format!("{from:?} {shape:?} by {strides:?} from {offset}");
        let context = format!("case {case}: {view} as {geometry:?} to {to:?}");
        let (mut want, mut got) = (vec![0.0; geometry.elements()], vec![]);
        let mut page = 0;
        for batch in 0..geometry.batches() {
            for top in (0..rows).step_by(height) {
                let band = geometry.band_elements(page / geometry.band_pages());
                let mut part = vec![0xEE; band.len() * to.bytes()];
                for left in (0..columns).step_by(width) {
                    let mut places = vec![];
                    for face_top in (top..top + height).step_by(16) {
                        for face_left in (left..left + width).step_by(face_width) {
                            for row in face_top..face_top + height.min(16) {
                                places.extend((face_left..face_left + face_width).map(|column| {
                                    (row < rows && column < columns)
                                        .then_some((batch * rows + row) * columns + column)
                                }));
                            }
                        }
                    }
                    let values: Vec<f64> = places.iter().map(|at| at.map_or(0.0, value)).collect();
                    let (expected, stored) = reference(format, &values);
                    let mut out = vec![0xEE; geometry.page_bytes()];
                    encode(&geometry, &source, page, &mut out).unwrap();
                    assert!(out == expected, "{context}, page {page}");
                    decode(&geometry, page, &out, to, band.start, &mut part).unwrap();
                    for (at, value) in places.iter().zip(stored) {
                        at.inspect(|&at| want[at] = value);
                    }
                    page += 1;
                }
                got.extend(part);
            }
        }
        assert_eq!(page, geometry.pages(), "{context}");
        assert!(got == want.iter().flat_map(|&x| write(to, x)).collect::<Vec<u8>>(), "{context}");
    }
}
