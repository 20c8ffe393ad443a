//! The numbers by which fields are multiplied.

use std::ops::Neg;

use crate::{
    Format, Layout, Result, Tensor,
    ops::{checks::check_operand, formats},
};

/// A number that multiplies a field. It is a constant, or is made of
/// [scalars](super::Fields::scalar) that the device reads when the command runs.
///
/// ```
/// use komorebi::{Session, ops::{Coefficient, Fields}};
///
/// let fields = Fields::builder(10, 4).plan(&Session::open()?)?;
/// let (six, three, y) = (fields.scalar(6.0)?, fields.scalar(3.0)?, fields.scalar(0.0)?);
/// fields.execute([fields.assign(-Coefficient::ratio(&six, &three), &y)?])?;
/// assert_eq!(fields.value(&y)?, -2.0);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Coefficient<'a> {
    constant: f64,
    /// The numerator and the denominator.
    pub(super) scalars: [Option<&'a Tensor>; 2],
}

impl<'a> Coefficient<'a> {
    /// One scalar over another.
    pub fn ratio(numerator: &'a Tensor, denominator: &'a Tensor) -> Self {
        Self { constant: 1.0, scalars: [Some(numerator), Some(denominator)] }
    }

    /// Checks it, and gives its constant.
    pub(super) fn checked(self, name: &str, format: Format) -> Result<f64> {
        let name_of_scalar = format!("a scalar of {name}");
        self.scalars
            .iter()
            .flatten()
            .try_for_each(|it| check_scalar(&name_of_scalar, it, format))?;
        formats::scalar(name, self.constant, format)
    }
}

pub(super) fn check_scalar(name: &str, scalar: &Tensor, format: Format) -> Result<()> {
    check_operand(name, scalar, &[1], format, Layout::Row)
}

impl From<f64> for Coefficient<'_> {
    fn from(constant: f64) -> Self {
        Self { constant, scalars: [None; 2] }
    }
}

impl<'a> From<&'a Tensor> for Coefficient<'a> {
    fn from(scalar: &'a Tensor) -> Self {
        Self { constant: 1.0, scalars: [Some(scalar), None] }
    }
}

impl Neg for Coefficient<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { constant: -self.constant, ..self }
    }
}
