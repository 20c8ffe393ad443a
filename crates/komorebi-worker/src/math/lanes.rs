//! 32-bit integer arithmetic on one lane or on a vector, so that an algorithm is written once.

/// Some lanes of `i32`. Sums and products wrap.
///
/// New values are made from one in hand, whose existence shows that the host has its instructions.
pub trait Lanes: Copy {
    const COUNT: usize;

    fn splat(self, value: i32) -> Self;
    /// The bits of the first `COUNT` singles.
    fn load(self, from: &[f32]) -> Self;
    fn store(self, to: &mut [f32]);

    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn and_not(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    /// All ones where `self` is the greater.
    fn above(self, other: Self) -> Self;
    /// `self` times the sign of `other`: -1, 0 or 1.
    fn with_sign_of(self, other: Self) -> Self;
    /// Counts outside 0..32 shift every bit out.
    fn shift_left(self, places: Self) -> Self;
    /// Keeps the sign. Counts outside 0..32 shift every other bit out.
    fn shift_right(self, places: Self) -> Self;
    /// The bits of the nearest single.
    fn to_float(self) -> Self;

    #[inline(always)]
    fn plus(self, value: i32) -> Self {
        self.add(self.splat(value))
    }

    #[inline(always)]
    fn masked(self, mask: u32) -> Self {
        self.and(self.splat(mask as i32))
    }

    #[inline(always)]
    fn up(self, places: i32) -> Self {
        self.shift_left(self.splat(places))
    }

    #[inline(always)]
    fn down(self, places: i32) -> Self {
        self.shift_right(self.splat(places))
    }

    /// `self` where `test` is positive, and zero elsewhere.
    #[inline(always)]
    fn if_positive(self, test: Self) -> Self {
        self.and(test.above(self.splat(0)))
    }
}

/// Work that can run on lanes of any width.
pub trait OnLanes {
    /// Implementations must be `#[inline(always)]`, as must all that they call.
    fn run<L: Lanes>(self, zero: L);
}

impl Lanes for i32 {
    const COUNT: usize = 1;

    fn splat(self, value: i32) -> Self {
        value
    }

    fn load(self, from: &[f32]) -> Self {
        from[0].to_bits() as i32
    }

    fn store(self, to: &mut [f32]) {
        to[0] = f32::from_bits(self as u32);
    }

    fn add(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    fn sub(self, other: Self) -> Self {
        self.wrapping_sub(other)
    }

    fn mul(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }

    fn and(self, other: Self) -> Self {
        self & other
    }

    fn and_not(self, other: Self) -> Self {
        self & !other
    }

    fn or(self, other: Self) -> Self {
        self | other
    }

    fn max(self, other: Self) -> Self {
        Ord::max(self, other)
    }

    fn above(self, other: Self) -> Self {
        -i32::from(self > other)
    }

    fn with_sign_of(self, other: Self) -> Self {
        self.wrapping_mul(other.signum())
    }

    fn shift_left(self, places: Self) -> Self {
        self.unbounded_shl(places as u32)
    }

    fn shift_right(self, places: Self) -> Self {
        self.unbounded_shr(places as u32)
    }

    fn to_float(self) -> Self {
        (self as f32).to_bits() as i32
    }
}
