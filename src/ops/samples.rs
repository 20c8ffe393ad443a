//! Repeatable numbers for the operands on which the tuner checks candidates.

/// A whole number from -3 to 3 that looks random.
pub fn small_integer(row: usize, column: usize, seed: usize) -> i8 {
    let mix = |x: u64, part: usize| {
        let x = (x ^ part as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        x ^ x >> 29
    };
    ([row, column, seed].into_iter().fold(1, mix) % 7) as i8 - 3
}

/// A repeatable number from -1 to 1 that f32 holds exactly, with all of its bits in use.
pub fn fraction(index: usize) -> f64 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    (mixed >> 40) as f64 / f64::from(1 << 23) - 1.0
}
