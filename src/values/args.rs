//! The 32-bit arguments that kernels get.

use std::sync::Arc;

use crate::{Error, Result, Tensor, chip::Chip};

/// One 32-bit argument for a kernel: a tensor's address, a `u32`, an `i32`, the bits of an `f32`, or a `usize`
/// that is checked to fit. It keeps its tensor alive.
///
/// ```
/// use komorebi::{Arg, Command, Format, Session};
///
/// let tensor = Session::open()?.zeros([32, 32], Format::F32)?;
/// let mut args: Vec<Arg> = vec![(&tensor).into(), tensor.pages().into()];
/// args.extend([0.5, 2.0].map(Arg::from));
/// let command = Command::new("clamp").args(args);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Arg(Value);

#[derive(Clone, Debug)]
enum Value {
    Number(u64),
    Address(Tensor),
}

impl From<u32> for Arg {
    fn from(value: u32) -> Self {
        Self(Value::Number(value.into()))
    }
}

impl From<i32> for Arg {
    fn from(value: i32) -> Self {
        value.cast_unsigned().into()
    }
}

impl From<f32> for Arg {
    fn from(value: f32) -> Self {
        value.to_bits().into()
    }
}

impl From<usize> for Arg {
    fn from(value: usize) -> Self {
        Self(Value::Number(value as u64))
    }
}

impl From<&Tensor> for Arg {
    fn from(tensor: &Tensor) -> Self {
        Self(Value::Address(tensor.clone()))
    }
}

impl Arg {
    /// The number, unless it is a tensor.
    pub(crate) fn number(&self) -> Option<u64> {
        match self.0 {
            Value::Number(value) => Some(value),
            Value::Address(_) => None,
        }
    }

    pub(crate) fn tensor(&self) -> Option<&Tensor> {
        if let Value::Address(tensor) = &self.0 { Some(tensor) } else { None }
    }

    /// Its 32 bits. An error calls it argument `index` of `what`.
    pub(crate) fn word(
        &self,
        chip: &Arc<Chip>,
        index: usize,
        what: &dyn Fn() -> String,
    ) -> Result<u32> {
        match &self.0 {
            &Value::Number(value) => {
                value.try_into().map_err(|_| Error::ArgumentRange { what: what(), index, value })
            }
            Value::Address(tensor) if tensor.belongs_to(chip) => {
                tensor.plain_address(&|| format!("argument {index} of {}", what()))
            }
            Value::Address(_) => {
                Err(Error::ForeignTensor { what: format!("argument {index} of {}", what()) })
            }
        }
    }
}

/// The 32 bits of each argument in a list, which may have at most `limit`.
pub(crate) fn words(
    args: &[Arg],
    limit: usize,
    chip: &Arc<Chip>,
    what: &dyn Fn() -> String,
) -> Result<Vec<u32>> {
    if args.len() > limit {
        return Err(Error::TooManyArguments { what: what(), given: args.len(), limit });
    }
    args.iter().enumerate().map(|(index, arg)| arg.word(chip, index, what)).collect()
}

/// A list of [`Arg`]s: a tuple of up to 16 of any kinds, or an array, slice or `Vec` of one kind.
///
/// Implement it to pass a struct of your own.
///
/// ```
/// use komorebi::{Arg, Command, IntoArgs};
///
/// struct Scale {
///     tiles: usize,
///     factor: f32,
/// }
///
/// impl IntoArgs for Scale {
///     fn into_args(self) -> Vec<Arg> {
///         (self.tiles, self.factor).into_args()
///     }
/// }
///
/// let command = Command::new("scale").args(Scale { tiles: 48, factor: 0.5 });
/// ```
pub trait IntoArgs {
    /// The arguments, in order.
    fn into_args(self) -> Vec<Arg>;
}

impl<T: Into<Arg>> IntoArgs for Vec<T> {
    fn into_args(self) -> Vec<Arg> {
        self.into_iter().map(Into::into).collect()
    }
}

impl<T: Into<Arg>, const N: usize> IntoArgs for [T; N] {
    fn into_args(self) -> Vec<Arg> {
        self.map(Into::into).into()
    }
}

impl<T: Into<Arg> + Clone> IntoArgs for &[T] {
    fn into_args(self) -> Vec<Arg> {
        self.to_vec().into_args()
    }
}

macro_rules! tuples {
    () => {
        impl IntoArgs for () {
            fn into_args(self) -> Vec<Arg> {
                Vec::new()
            }
        }
    };
    ($first:ident $($rest:ident)*) => {
        impl<$first: Into<Arg>, $($rest: Into<Arg>),*> IntoArgs for ($first, $($rest,)*) {
            #[allow(non_snake_case, reason = "each value is named for its type")]
            fn into_args(self) -> Vec<Arg> {
                let ($first, $($rest,)*) = self;
                vec![$first.into(), $($rest.into()),*]
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H I J K L M N O P);
