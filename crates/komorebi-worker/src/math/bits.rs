//! Roundings of one value, simple enough for loops over them to vectorise.

use komorebi_tile::Fidelity;

pub const SIGN: u32 = 0x8000_0000;
/// The exponent field, which is also infinity.
pub const EXPONENT: u32 = 0x7F80_0000;
pub const NAN: u32 = 0x7FC0_0000;
pub const BF16: u32 = keeping(7);
pub const TF32: u32 = keeping(10);

/// The bits of SrcA and SrcB that the first phase multiplies.
pub const HIGH_A: u32 = keeping(4);
pub const HIGH_B: u32 = keeping(6);

/// The mask of a single's sign, exponent and first `fraction` fraction bits.
pub const fn keeping(fraction: u32) -> u32 {
    !0 << (23 - fraction)
}

/// The bits of SrcA and SrcB that some phase of `fidelity` multiplies.
pub fn multiplied(fidelity: Fidelity) -> (u32, u32) {
    match fidelity.phases() {
        1 => (HIGH_A, HIGH_B),
        2 => (keeping(9), HIGH_B),
        _ => (keeping(9), TF32),
    }
}

#[inline(always)]
pub fn masked(value: f32, mask: u32) -> f32 {
    f32::from_bits(value.to_bits() & mask)
}

/// Denormals and -0 become +0.
#[inline(always)]
pub fn flush(bits: u32) -> u32 {
    if bits & EXPONENT == 0 { 0 } else { bits }
}

/// Denormals become a zero of their sign.
#[inline(always)]
pub fn flush_signed(value: f32) -> f32 {
    masked(value, if value.to_bits() & EXPONENT == 0 { SIGN } else { !0 })
}

/// What `high` leaves out of a value; zero if that is denormal or the value is not finite.
#[inline(always)]
pub fn low_part(value: f32, high: u32) -> f32 {
    let low = value - masked(value, high);
    if low.abs() >= f32::MIN_POSITIVE { low } else { 0.0 }
}

/// To bf16, ties away from zero. `bits` must not be a NaN.
#[inline(always)]
pub fn round_away(bits: u32) -> u32 {
    bits.wrapping_add(0x8000) & BF16
}

/// To bf16, ties to even. A NaN must be the canonical one.
#[inline(always)]
pub fn round_even(value: f32) -> f32 {
    let bits = value.to_bits();
    f32::from_bits(bits.wrapping_add(0x7FFF + (bits >> 16 & 1)) & BF16)
}

/// Every NaN becomes the same one.
#[inline(always)]
pub fn canonical(value: f32) -> f32 {
    if value.is_nan() { f32::from_bits(NAN) } else { value }
}

/// A NaN becomes the infinity of its sign.
#[inline(always)]
pub fn without_nan(bits: u32) -> u32 {
    bits & SIGN | (bits & !SIGN).min(EXPONENT)
}

/// What a register holds of the matrix unit's result in fast mode.
#[inline(always)]
pub fn matrix_store(value: f32, fp32_registers: bool) -> f32 {
    if fp32_registers { value } else { f32::from_bits(round_away(canonical(value).to_bits())) }
}

/// What a register holds of the vector unit's result.
#[inline(always)]
pub fn vector_store(value: f32, fp32_registers: bool) -> f32 {
    masked(flush_signed(value), if fp32_registers { !0 } else { BF16 })
}
