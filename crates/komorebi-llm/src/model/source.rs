//! Where weights come from.

use std::ops::Range;

use komorebi::ndarray::Array2;

use super::{Config, Weight};
use crate::Result;

/// A model whose weights can be read a few rows at a time, so that the host never holds them all.
pub trait WeightSource: Sync {
    /// The model's sizes and settings.
    fn config(&self) -> &Config;

    /// Some rows of a weight of [`Config::shape`]. [`Weight::Head`] of a tied model gives the
    /// embedding.
    fn rows(&self, weight: Weight, rows: Range<usize>) -> Result<Array2<f32>>;
}
