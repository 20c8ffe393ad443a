//! The values of typed arguments.

use std::{fmt, marker::PhantomData};

use komorebi_device::cpp::signature::Type;

use crate::Tensor;

/// The value of a typed argument: a tensor, a number, a `bool`, a [`Scalar`] or a list of them. It
/// is checked against its field when the command is submitted.
///
/// [`Command::arg`](crate::Command::arg) takes one.
#[derive(Clone, Debug)]
pub struct Value(pub(crate) Kind);

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Tensor(Tensor),
    Integer(i128),
    Float(f64),
    Bool(bool),
    Scalar(Variable),
    List(Vec<Value>),
}

/// A [`Scalar`] of any type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Variable {
    pub sequence: u64,
    /// An f64 has the next register too.
    pub register: u32,
    pub kind: Type,
}

impl Variable {
    /// A bit for each of its registers.
    pub fn registers(self) -> u32 {
        (if self.kind == Type::F64 { 3 } else { 1 }) << self.register
    }
}

/// A number that lives on the device while a [`Sequence`](crate::Sequence) runs. It can stand for
/// any typed argument of type `T`.
///
/// [`Sequence::input`](crate::Sequence::input) has an example.
#[derive(Clone, Copy, Debug)]
pub struct Scalar<T>(pub(crate) Variable, pub(crate) PhantomData<T>);

/// A type that a [`Scalar`] can have: `u32`, `i32`, `f32`, `f64` or `bool`.
pub trait Number: Into<Value> + Copy + sealed::Number {}

/// What a field of type `T` in a struct of [`handlers!`](crate::handlers) takes: a `T` or a
/// [`Scalar<T>`], and for an array an array of either.
#[diagnostic::on_unimplemented(
    message = "this argument is a `{T}` in the handler's struct, and `{Self}` is given",
    label = "give a `{T}`, or a sequence's `Scalar<{T}>`"
)]
pub trait Argument<T>: Into<Value> {}

pub(crate) mod sealed {
    pub trait Number {
        const TYPE: komorebi_device::cpp::signature::Type;

        /// Takes as many of the low bits as it has.
        fn from_bits(bits: u64) -> Self;
    }
}

macro_rules! numbers {
    ($($type:ty = $kind:ident, $from_bits:expr;)*) => {$(
        impl sealed::Number for $type {
            const TYPE: Type = Type::$kind;

            fn from_bits(bits: u64) -> Self {
                $from_bits(bits)
            }
        }
        impl Number for $type {}
        impl Argument<$type> for $type {}
    )*};
}
numbers! {
    u32 = U32, |bits| bits as u32;
    i32 = I32, |bits| bits as i32;
    f32 = F32, |bits| f32::from_bits(bits as u32);
    f64 = F64, f64::from_bits;
    bool = Bool, |bits| bits as u32 != 0;
}

impl<T: Number> Argument<T> for Scalar<T> {}
impl<T, A: Argument<T>, const N: usize> Argument<[T; N]> for [A; N] {}

macro_rules! conversions {
    ($($kind:ident: $($type:ty),*;)*) => {$($(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self(Kind::$kind(value.into()))
            }
        }
    )*)*};
}
conversions!(Integer: u32, i32, u64, i64; Float: f32, f64; Bool: bool;);

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        (value as u64).into()
    }
}

impl From<&Tensor> for Value {
    fn from(tensor: &Tensor) -> Self {
        Self(Kind::Tensor(tensor.clone()))
    }
}

impl<T> From<Scalar<T>> for Value {
    fn from(scalar: Scalar<T>) -> Self {
        Self(Kind::Scalar(scalar.0))
    }
}

impl<T: Into<Self>> From<Vec<T>> for Value {
    fn from(values: Vec<T>) -> Self {
        Self(Kind::List(values.into_iter().map(Into::into).collect()))
    }
}

impl<T: Into<Self>, const N: usize> From<[T; N]> for Value {
    fn from(values: [T; N]) -> Self {
        Vec::from(values).into()
    }
}

/// Completes "and ... is given".
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tensor(_) => f.write_str("a tensor"),
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Bool(value) => value.fmt(f),
            Self::Scalar(scalar) => write!(f, "a scalar of type `{}`", scalar.kind.cpp_name()),
            Self::List(values) => write!(f, "a list of {}", values.len()),
        }
    }
}

impl Value {
    /// Calls `visit` for the value, or for each element of a list.
    pub(crate) fn for_each(&mut self, visit: &mut dyn FnMut(&mut Kind)) {
        match &mut self.0 {
            Kind::List(values) => values.iter_mut().for_each(|value| value.for_each(visit)),
            kind => visit(kind),
        }
    }

    /// The bits of a constant as a number of some type, or why it cannot be one.
    pub(crate) fn bits(&self, kind: Type) -> Result<u64, String> {
        let float = match self.0 {
            Kind::Integer(value) => Some(value as f64),
            Kind::Float(value) => Some(value),
            _ => None,
        };
        let bits = match (kind, &self.0) {
            (Type::U32, &Kind::Integer(value)) => u32::try_from(value).ok().map(u64::from),
            (Type::I32, &Kind::Integer(value)) => {
                i32::try_from(value).ok().map(|value| value.cast_unsigned().into())
            }
            (Type::F32, _) => float
                .filter(|&value| (value as f32).is_finite() || !value.is_finite())
                .filter(|&value| value as f32 != 0.0 || value == 0.0)
                .map(|value| (value as f32).to_bits().into()),
            (Type::F64, _) => float.map(f64::to_bits),
            (Type::Bool, &Kind::Bool(value)) => Some(value.into()),
            _ => None,
        };
        let wanted = match kind {
            Type::U32 => "a whole number from 0 to 4294967295",
            Type::I32 => "a whole number from -2147483648 to 2147483647",
            Type::F32 => "a number within the range of an f32",
            Type::F64 => "a number",
            Type::Bool => "true or false",
            Type::In | Type::Out | Type::InOut => "a tensor",
        };
        bits.ok_or_else(|| {
            format!("is a `{}`, and {} is given; give {wanted}", kind.cpp_name(), self.0)
        })
    }
}
