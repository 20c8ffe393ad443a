//! Converts runs of elements from one host type to another.
//!
//! Floats round once, to nearest even, and never from a finite number to an infinity. Integers take
//! only the values that they hold exactly.

use crate::{Format, Isa, Scalar};

/// The least magnitudes that round to infinity: half a step above each type's largest number.
const F32_LIMIT: f64 = f32::MAX as f64 + (1_u128 << 103) as f64;
const BF16_LIMIT: f32 = f32::from_bits(0x7F7F_8000);
const F16_LIMIT: f64 = 65_520.0;

/// Whether a finite number becomes an infinity in `scalar`.
#[inline(always)]
fn overflows(value: f64, scalar: Scalar) -> bool {
    let limit = match scalar {
        Scalar::F32 => F32_LIMIT,
        Scalar::Bf16 => BF16_LIMIT.into(),
        Scalar::F16 => F16_LIMIT,
        _ => return false,
    };
    (value.abs() >= limit) & value.is_finite()
}

/// A quick look at an array's memory. If it gives true, [`encode`](crate::encode) refuses none of
/// these elements.
pub fn surely_fit(scalar: Scalar, bytes: &[u8], format: Format) -> bool {
    let small = |value: f32| value.abs() < BF16_LIMIT;
    match scalar {
        _ if format.scalar() == Some(scalar) || format == Format::F64 => true,
        _ if !format.is_float() => false,
        Scalar::F64 => all(bytes, |x| small(f64::from_le_bytes(x) as f32)),
        Scalar::F32 => all(bytes, |x| small(f32::from_le_bytes(x))),
        Scalar::Bf16 => all(bytes, |x| small(widen_bf16(x))),
        Scalar::F16 => all(bytes, |x| small(widen_f16(x))),
        _ => true,
    }
}

/// Whether all elements pass a test. It never stops early, so that it can be vectorised.
#[inline(always)]
pub(crate) fn all<const N: usize>(bytes: &[u8], test: impl Fn([u8; N]) -> bool) -> bool {
    Isa::active().run(
        #[inline(always)]
        || bytes.as_chunks().0.iter().fold(true, |passed, &element| passed & test(element)),
    )
}

/// Any element, held exactly.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Float(f64),
    Integer(i128),
}

impl Number {
    #[inline(always)]
    pub fn read(scalar: Scalar, bytes: &[u8]) -> Self {
        #[inline(always)]
        fn take<const N: usize>(bytes: &[u8]) -> [u8; N] {
            bytes.as_chunks().0[0]
        }
        match scalar {
            Scalar::F32 => Self::Float(f32::from_le_bytes(take(bytes)).into()),
            Scalar::F64 => Self::Float(f64::from_le_bytes(take(bytes))),
            Scalar::Bf16 => Self::Float(widen_bf16(take(bytes)).into()),
            Scalar::F16 => Self::Float(widen_f16(take(bytes)).into()),
            Scalar::I8 => Self::Integer(i8::from_le_bytes(take(bytes)).into()),
            Scalar::I16 => Self::Integer(i16::from_le_bytes(take(bytes)).into()),
            Scalar::I32 => Self::Integer(i32::from_le_bytes(take(bytes)).into()),
            Scalar::I64 => Self::Integer(i64::from_le_bytes(take(bytes)).into()),
            Scalar::U8 => Self::Integer(bytes[0].into()),
            Scalar::U16 => Self::Integer(u16::from_le_bytes(take(bytes)).into()),
            Scalar::U32 => Self::Integer(u32::from_le_bytes(take(bytes)).into()),
            Scalar::U64 => Self::Integer(u64::from_le_bytes(take(bytes)).into()),
        }
    }

    /// Returns `None` if `scalar` cannot hold the number.
    #[inline(always)]
    pub fn write(self, scalar: Scalar, out: &mut [u8]) -> Option<()> {
        #[inline(always)]
        fn put<const N: usize>(out: &mut [u8], bytes: [u8; N]) {
            out[..N].copy_from_slice(&bytes);
        }
        match scalar {
            _ if overflows(self.odd(), scalar) => return None,
            Scalar::F32 => put(out, (self.odd() as f32).to_le_bytes()),
            Scalar::F64 => put(out, self.nearest().to_le_bytes()),
            Scalar::Bf16 => put(out, round_bf16(shorten(self.odd()))),
            Scalar::F16 => put(out, round_f16(shorten(self.odd()))),
            Scalar::I8 => put(out, self.exactly::<i8>()?.to_le_bytes()),
            Scalar::I16 => put(out, self.exactly::<i16>()?.to_le_bytes()),
            Scalar::I32 => put(out, self.exactly::<i32>()?.to_le_bytes()),
            Scalar::I64 => put(out, self.exactly::<i64>()?.to_le_bytes()),
            Scalar::U8 => put(out, self.exactly::<u8>()?.to_le_bytes()),
            Scalar::U16 => put(out, self.exactly::<u16>()?.to_le_bytes()),
            Scalar::U32 => put(out, self.exactly::<u32>()?.to_le_bytes()),
            Scalar::U64 => put(out, self.exactly::<u64>()?.to_le_bytes()),
        }
        Some(())
    }

    #[inline(always)]
    pub fn nearest(self) -> f64 {
        match self {
            Self::Float(value) => value,
            Self::Integer(value) if value < 0 => value as i64 as f64,
            Self::Integer(value) => value as u64 as f64,
        }
    }

    /// A double that rounds to every narrower float as the number itself does.
    #[inline(always)]
    fn odd(self) -> f64 {
        match self {
            Self::Integer(value) if value.unsigned_abs() >> f64::MANTISSA_DIGITS != 0 => {
                (sticky(value.unsigned_abs() as u64, 11) as f64).copysign(self.nearest())
            }
            _ => self.nearest(),
        }
    }

    #[inline(always)]
    fn exactly<T: TryFrom<i128>>(self) -> Option<T> {
        let whole = match self {
            Self::Integer(value) => value,
            Self::Float(value) if value.abs() < 9e18 => {
                (value as i64 as f64 == value).then_some(i128::from(value as i64))?
            }
            // Floats this large are whole, and the cast saturates beyond every type's range.
            Self::Float(value) => (!value.is_nan()).then_some(value as i128)?,
        };
        T::try_from(whole).ok()
    }
}

/// Clears the `low` lowest bits, and sets the next one if any of them was set.
#[inline(always)]
fn sticky(bits: u64, low: u32) -> u64 {
    let mask = (1 << low) - 1;
    (bits | ((bits & mask) + mask)) & !mask
}

/// A single that rounds to bf16 and f16 as `value` does: 12 fraction bits, the last one sticky.
#[inline(always)]
fn shorten(value: f64) -> f32 {
    f64::from_bits(sticky(value.to_bits(), 40)) as f32
}

#[inline(always)]
fn round_bf16(value: f32) -> [u8; 2] {
    let bits = value.to_bits();
    let rounded = bits.wrapping_add(0x7FFF + (bits >> 16 & 1)) >> 16;
    (if value.is_nan() { 0x7FC0 } else { rounded } as u16).to_le_bytes()
}

#[inline(always)]
fn widen_bf16(bytes: [u8; 2]) -> f32 {
    f32::from_bits(u32::from(u16::from_le_bytes(bytes)) << 16)
}

/// The difference between the exponent biases of f32 and f16, in an f32's exponent field.
const F16_REBIAS: u32 = (127 - 15) << 23;
/// The smallest positive f16.
const F16_STEP: f32 = 1.0 / (1 << 24) as f32;

#[inline(always)]
fn round_f16(value: f32) -> [u8; 2] {
    let size = value.abs();
    let magnitude = if size.is_nan() {
        0x7E00
    } else if size < 1024.0 * F16_STEP {
        // Singles just above one half are `F16_STEP` apart, so the sum does the rounding.
        (size + 0.5).to_bits() - 0.5f32.to_bits()
    } else {
        let bits = size.to_bits() - F16_REBIAS;
        ((bits + 0xFFF + (bits >> 13 & 1)) >> 13).min(0x7C00)
    };
    ((value.to_bits() >> 16 & 0x8000 | magnitude) as u16).to_le_bytes()
}

#[inline(always)]
fn widen_f16(bytes: [u8; 2]) -> f32 {
    let bits = u32::from(u16::from_le_bytes(bytes));
    let magnitude = match bits & 0x7FFF {
        small @ ..0x400 => (small as f32 * F16_STEP).to_bits(),
        special @ 0x7C00.. => special << 13 | 0x7F80_0000,
        normal => (normal << 13) + F16_REBIAS,
    };
    f32::from_bits((bits & 0x8000) << 16 | magnitude)
}

#[inline(always)]
fn map<const FROM: usize, const TO: usize>(
    source: &[u8],
    out: &mut [u8],
    convert: impl Fn([u8; FROM]) -> [u8; TO],
) {
    Isa::active().run(
        #[inline(always)]
        || {
            for (to, from) in out.as_chunks_mut().0.iter_mut().zip(source.as_chunks().0) {
                *to = convert(*from);
            }
        },
    );
}

/// Converts all of `source` into `out`. Gives `None` if an element does not fit.
pub(crate) fn convert(from: Scalar, source: &[u8], to: Scalar, out: &mut [u8]) -> Option<()> {
    use Scalar::{Bf16, F16, F32, F64};
    let (single, double) = (f32::from_le_bytes, f64::from_le_bytes);
    let too_large = |x| (single(x).abs() >= BF16_LIMIT) & single(x).is_finite();
    match (from, to) {
        (F32, Bf16) if !all(source, |x| !too_large(x)) => return None,
        (F64, Bf16) if !all(source, |x| !overflows(double(x), Bf16)) => return None,
        (F64, F32) if !all(source, |x| !overflows(double(x), F32)) => return None,
        _ if from == to => out.copy_from_slice(source),
        (F32, Bf16) => map(source, out, |x| round_bf16(single(x))),
        (F32, F64) => map(source, out, |x| f64::from(single(x)).to_le_bytes()),
        (F64, Bf16) => map(source, out, |x| round_bf16(shorten(double(x)))),
        (F64, F32) => map(source, out, |x| (double(x) as f32).to_le_bytes()),
        (Bf16, F32) => map(source, out, |x| widen_bf16(x).to_le_bytes()),
        (Bf16, F64) => map(source, out, |x| f64::from(widen_bf16(x)).to_le_bytes()),
        (F16, Bf16) => map(source, out, |x| round_bf16(widen_f16(x))),
        (F16, F32) => map(source, out, |x| widen_f16(x).to_le_bytes()),
        _ => {
            let pairs = source.chunks_exact(from.bytes()).zip(out.chunks_exact_mut(to.bytes()));
            for (element, slot) in pairs {
                Number::read(from, element).write(to, slot)?;
            }
        }
    }
    Some(())
}
