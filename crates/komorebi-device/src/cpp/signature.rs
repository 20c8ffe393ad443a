//! A handler's typed arguments: the fields of its struct, and where each lies.

use std::fmt;

use super::constants::Scope;

/// The most bytes that a handler's arguments may take: `KM_BLOCK_BYTES`.
pub const MAX_BYTES: u32 = 1024;

/// What a field holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the C++ type that `cpp_name` gives")]
pub enum Type {
    In,
    Out,
    InOut,
    U32,
    I32,
    F32,
    F64,
    Bool,
}

impl Type {
    /// Every type.
    pub const ALL: [Self; 8] =
        [Self::In, Self::Out, Self::InOut, Self::U32, Self::I32, Self::F32, Self::F64, Self::Bool];

    /// Its name in a header.
    pub fn cpp_name(self) -> &'static str {
        match self {
            Self::In => "km::In",
            Self::Out => "km::Out",
            Self::InOut => "km::InOut",
            Self::U32 => "uint32_t",
            Self::I32 => "int32_t",
            Self::F32 => "float",
            Self::F64 => "double",
            Self::Bool => "bool",
        }
    }

    /// Whether it is one of the three kinds of tensor.
    pub fn is_tensor(self) -> bool {
        matches!(self, Self::In | Self::Out | Self::InOut)
    }

    /// Its `sizeof`, which is the same on every target.
    pub fn bytes(self) -> u32 {
        match self {
            Self::In | Self::Out | Self::InOut => 24,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::F64 => 8,
            Self::Bool => 1,
        }
    }

    /// Its `alignof`.
    pub fn alignment(self) -> u32 {
        if self.is_tensor() { 4 } else { self.bytes() }
    }
}

/// One argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// As the struct spells it.
    pub name: String,
    /// Its type, or that of its elements.
    pub kind: Type,
    /// For an array, its length.
    pub length: Option<u32>,
    /// Its `offsetof`.
    pub offset: u32,
    /// The line that declares it, from 1.
    pub line: usize,
}

/// Its declaration, such as `float weights[4]`.
impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.cpp_name(), self.name)?;
        self.length.map_or(Ok(()), |length| write!(f, "[{length}]"))
    }
}

/// The struct `NameArgs` of the handler `kHandlerName`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// `ScaleArgs`.
    pub name: String,
    /// The scopes around the struct, the outermost first.
    pub scopes: Vec<Scope>,
    /// In the order of their declarations.
    pub fields: Vec<Field>,
    /// Its `sizeof`, which is at most [`MAX_BYTES`].
    pub bytes: u32,
    /// The line that declares it, from 1.
    pub line: usize,
}

/// The fields' declarations, from which the whole layout follows.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{")?;
        self.fields.iter().try_for_each(|field| write!(f, " {field};"))?;
        f.write_str(" }")
    }
}
