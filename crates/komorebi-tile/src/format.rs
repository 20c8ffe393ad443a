//! The device's number formats and the matrix unit's fidelities.

use std::fmt;
use std::str::FromStr;

use crate::{Scalar, TILE, exponent_bytes};

/// How a device stores numbers.
///
/// ```
/// # use komorebi_tile::Format;
/// assert_eq!("bfp8".parse(), Ok(Format::Bfp8));
/// assert_eq!([Format::Bf16, Format::Bfp8].map(Format::tile_bytes), [2048, 1088]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// bfloat16, tt-metal's `Float16_b`: 8 exponent bits and 7 fraction bits.
    Bf16,
    /// IEEE single precision.
    F32,
    /// IEEE double precision. A Tensix can move it but cannot compute with it.
    F64,
    /// tt-metal's `Bfp8_b`: a sign and 7 bits of magnitude, and one exponent for 16 elements.
    Bfp8,
    /// tt-metal's `Bfp4_b`: a sign and 3 bits of magnitude, and one exponent for 16 elements.
    Bfp4,
    /// Signed 32-bit integers.
    I32,
    /// Unsigned 32-bit integers.
    U32,
    /// Unsigned 16-bit integers.
    U16,
    /// Unsigned 8-bit integers.
    U8,
}

impl Format {
    /// Every format.
    pub const ALL: &'static [Self] = &[
        Self::Bf16,
        Self::F32,
        Self::F64,
        Self::Bfp8,
        Self::Bfp4,
        Self::I32,
        Self::U32,
        Self::U16,
        Self::U8,
    ];

    /// The name used in job files and on the command line, such as `bf16`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::Bfp8 => "bfp8",
            Self::Bfp4 => "bfp4",
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::U16 => "u16",
            Self::U8 => "u8",
        }
    }

    /// Bytes in a tile of 32 x 32.
    #[inline]
    pub const fn tile_bytes(self) -> u32 {
        self.short_tile_bytes(TILE as u32)
    }

    /// Bytes in a tile of `rows` x 32, where `rows` is one of [`TILE_HEIGHTS`](crate::TILE_HEIGHTS).
    #[doc(hidden)]
    #[inline]
    pub const fn short_tile_bytes(self, rows: u32) -> u32 {
        let elements = rows * TILE as u32;
        match (self.element_bytes(), self) {
            (Some(bytes), _) => elements * bytes,
            (None, Self::Bfp4) => exponent_bytes(rows as usize) as u32 + elements / 2,
            (None, _) => exponent_bytes(rows as usize) as u32 + elements,
        }
    }

    /// Bytes in one element, or `None` for block float, whose elements share exponents.
    #[inline]
    pub const fn element_bytes(self) -> Option<u32> {
        match self.scalar() {
            Some(scalar) => Some(scalar.bytes() as u32),
            None => None,
        }
    }

    /// The host type with the same bits, or `None` for block float.
    #[doc(hidden)]
    #[inline]
    pub const fn scalar(self) -> Option<Scalar> {
        match self {
            Self::Bf16 => Some(Scalar::Bf16),
            Self::F32 => Some(Scalar::F32),
            Self::F64 => Some(Scalar::F64),
            Self::Bfp8 | Self::Bfp4 => None,
            Self::I32 => Some(Scalar::I32),
            Self::U32 => Some(Scalar::U32),
            Self::U16 => Some(Scalar::U16),
            Self::U8 => Some(Scalar::U8),
        }
    }

    /// Whether this is a floating-point format; block float is one.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::Bf16 | Self::F32 | Self::F64 | Self::Bfp8 | Self::Bfp4)
    }

    /// The value of tt-metal's `DataFormat`. It has none for `F64`, which takes the unused 64.
    #[doc(hidden)]
    #[inline]
    pub const fn code(self) -> u8 {
        match self {
            Self::F32 => 0,
            Self::Bf16 => 5,
            Self::Bfp8 => 6,
            Self::Bfp4 => 7,
            Self::I32 => 8,
            Self::U16 => 9,
            Self::U32 => 24,
            Self::U8 => 30,
            Self::F64 => 64,
        }
    }

    /// The format whose [`code`](Self::code) this is.
    #[doc(hidden)]
    #[inline]
    pub fn from_code(code: u8) -> Option<Self> {
        Self::ALL.iter().copied().find(|format| format.code() == code)
    }
}

/// How many of its four passes the matrix unit spends on a product.
///
/// Each pass multiplies 5 bits of one operand by 7 bits of the other.
///
/// ```
/// # use komorebi_tile::Fidelity;
/// assert_eq!("hifi2".parse().map(Fidelity::phases), Ok(2));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Fidelity {
    /// The high bits of both operands.
    LoFi,
    /// Adds the low bits of a matmul's right operand.
    HiFi2,
    /// Adds the low bits of a matmul's left operand.
    HiFi3,
    /// Adds the product of the low bits, which makes bf16 products exact.
    #[default]
    HiFi4,
}

impl Fidelity {
    /// Every fidelity, fastest first.
    pub const ALL: &'static [Self] = &[Self::LoFi, Self::HiFi2, Self::HiFi3, Self::HiFi4];

    /// The name used in job files and on the command line, such as `hifi4`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::LoFi => "lofi",
            Self::HiFi2 => "hifi2",
            Self::HiFi3 => "hifi3",
            Self::HiFi4 => "hifi4",
        }
    }

    /// The number of passes, 1 to 4.
    #[inline]
    pub const fn phases(self) -> u32 {
        self as u32 + 1
    }

    /// The fidelity with this number of passes.
    #[doc(hidden)]
    #[inline]
    pub fn from_phases(phases: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|fidelity| fidelity.phases() == phases)
    }
}

/// Text that is no [`Format`], [`Fidelity`] or grid. `komorebi::Error` converts from it.
///
/// ```
/// # use komorebi_tile::Format;
/// let error = "float".parse::<Format>().unwrap_err();
/// assert!(error.to_string().starts_with("`float` is not a format; use one of bf16, f32"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    kind: &'static str,
    given: String,
    help: String,
}

impl ParseError {
    #[doc(hidden)]
    pub fn new(kind: &'static str, given: &str, help: String) -> Self {
        Self { kind, given: given.into(), help }
    }

    /// What [`new`](Self::new) was given.
    #[doc(hidden)]
    pub fn into_parts(self) -> (&'static str, String, String) {
        (self.kind, self.given, self.help)
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` is not a {}; {}", self.given.escape_debug(), self.kind, self.help)
    }
}

impl std::error::Error for ParseError {}

fn parse<T: Copy>(
    kind: &'static str,
    given: &str,
    all: &[T],
    name: fn(T) -> &'static str,
) -> Result<T, ParseError> {
    all.iter().copied().find(|&item| name(item).eq_ignore_ascii_case(given)).ok_or_else(|| {
        let known: Vec<_> = all.iter().copied().map(name).collect();
        ParseError::new(kind, given, format!("use one of {}", known.join(", ")))
    })
}

impl FromStr for Format {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse("format", text, Self::ALL, Self::name)
    }
}

impl FromStr for Fidelity {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse("fidelity", text, Self::ALL, Self::name)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Fidelity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
