//! Comparing a kernel's result with a reference.
//!
//! ```
//! use komorebi::{Format, Session, ndarray::Array2, testing::assert_close};
//!
//! let expected = Array2::from_shape_fn((40, 70), |(row, column)| row as f64 + 0.01 * column as f64);
//! let tensor = Session::open()?.tensor(&expected, Format::Bf16)?;
//! let actual: Array2<f32> = tensor.read()?;
//! assert_close(&actual, &expected, Format::Bf16);
//! # Ok::<(), komorebi::Error>(())
//! ```

use std::{collections::BTreeMap, fmt};

use komorebi_tile::TILE;
use ndarray::{AsArray, Dimension};

use crate::{Format, base::text::count, compare::scale::typical_size, values::tensor::index_of};

/// How far a value may lie from the expected one.
///
/// The error may be `relative` times the sum of the expected value's magnitude and the root mean
/// square of all finite expected values, plus `absolute`. The mean is there because a sum that
/// cancels keeps the error of its terms. It leaves out masks, such as -1e30: values of 8,192 or more
/// that are alike in size, and some 500 times as large as any other.
///
/// ```
/// use komorebi::{ndarray::array, testing::{Tolerance, assert_close}};
///
/// assert_close(&array![1.04, 99.96], &array![1.0, 100.0], Tolerance::absolute(0.05));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    relative: f64,
    absolute: f64,
}

impl Tolerance {
    /// Every value must be equal.
    pub const EXACT: Self = Self::relative(0.0);
    /// For f32 that has been through the matrix unit, which keeps 11 bits of each operand.
    pub const TF32: Self = Self::relative(8e-3);

    /// A share of each value and of their root mean square.
    pub const fn relative(relative: f64) -> Self {
        Self { relative, absolute: 0.0 }
    }

    /// The same distance for every value.
    pub const fn absolute(absolute: f64) -> Self {
        Self { relative: 0.0, absolute }
    }
}

/// For a result computed in a format at HiFi2 or better: 1e-12 for f64, 1e-5 for f32, 3e-2 for bf16,
/// 6e-2 for bfp8, 0.49 for bfp4, and nothing for integers.
impl From<Format> for Tolerance {
    fn from(format: Format) -> Self {
        Self::relative(match format {
            Format::F64 => 1e-12,
            Format::F32 => 1e-5,
            Format::Bf16 => 3e-2,
            Format::Bfp8 => 6e-2,
            // From 0.5 on, zeros would pass for values that all have one magnitude.
            Format::Bfp4 => 0.49,
            _ => 0.0,
        })
    }
}

/// How two arrays differ. `Display` names the first bad tile, and says how many more there are.
///
/// [`compare`] has an example.
#[derive(Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Mismatch {
    message: String,
    first: Option<(usize, Vec<usize>)>,
}

impl Mismatch {
    /// The page that the first bad tile has in a tiled tensor. `None`: the shapes differ.
    pub fn page(&self) -> Option<usize> {
        self.first.as_ref().map(|(page, _)| *page)
    }

    /// The index of that tile's first bad element.
    pub fn index(&self) -> Option<&[usize]> {
        self.first.as_ref().map(|(_, index)| &index[..])
    }
}

impl fmt::Debug for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The bad elements of one tile.
struct BadTile {
    /// The flat index of the first, its value, the expected one, and the error that is allowed.
    first: (usize, f64, f64, f64),
    elements: usize,
    all_zero: bool,
}

/// Compares two arrays of one shape. A NaN matches only a NaN, and an infinity only itself.
///
/// ```
/// use komorebi::{ndarray::Array2, testing::{Tolerance, compare}};
///
/// let expected = Array2::<f32>::ones((64, 64));
/// let mut actual = expected.clone();
/// actual[[40, 3]] = 0.0;
/// let mismatch = compare(&actual, &expected, Tolerance::EXACT).unwrap_err();
/// assert_eq!((mismatch.page(), mismatch.index()), (Some(2), Some(&[40, 3][..])));
/// ```
pub fn compare<'a, A, E, D>(
    actual: impl AsArray<'a, A, D>,
    expected: impl AsArray<'a, E, D>,
    tolerance: impl Into<Tolerance>,
) -> Result<(), Mismatch>
where
    A: Copy + Into<f64> + 'a,
    E: Copy + Into<f64> + 'a,
    D: Dimension,
{
    let (actual, expected, tolerance) = (actual.into(), expected.into(), tolerance.into());
    let shape = expected.shape();
    if actual.shape() != shape {
        let message = format!("the shape is {:?}, and {shape:?} was expected", actual.shape());
        return Err(Mismatch { message, first: None });
    }
    let rms = typical_size(expected.iter().map(|&value| value.into()));

    let axis = |from_end| shape.iter().rev().nth(from_end).copied().unwrap_or(1);
    let (rows, columns) = (axis(1), axis(0));
    let (down, across) = (rows.div_ceil(TILE), columns.div_ceil(TILE));
    let mut tiles = BTreeMap::new();
    for (flat, (&got, &want)) in actual.iter().zip(&expected).enumerate() {
        let (got, want): (f64, f64) = (got.into(), want.into());
        let size = if want.is_finite() { want.abs() } else { 0.0 };
        let allowed = tolerance.relative * size + tolerance.relative * rms + tolerance.absolute;
        let near = want.is_finite() && got.is_finite() && (got - want).abs() <= allowed;
        if near || got == want || (got.is_nan() && want.is_nan()) {
            continue;
        }
        let (batch, row, column) = (flat / columns / rows, flat / columns % rows, flat % columns);
        let page = (batch * down + row / TILE) * across + column / TILE;
        let new = BadTile { first: (flat, got, want, allowed), elements: 0, all_zero: true };
        let tile = tiles.entry(page).or_insert(new);
        tile.elements += 1;
        tile.all_zero &= got == 0.0;
    }

    let Some((&page, tile)) = tiles.first_key_value() else { return Ok(()) };
    let (flat, got, want, allowed) = tile.first;
    let index = index_of(flat, shape);
    let within = if allowed > 0.0 { format!(", within {allowed:.1e}") } else { String::new() };
    let message = format!(
        "the first bad tile is page {page} (tile row {}, column {}), with {}{}: {index:?} is {got}, \
         and {want} was expected{within}; in all, {} of {} elements differ, in {}",
        page / across % down,
        page % across,
        count(tile.elements, "bad element"),
        if tile.all_zero && tile.elements > 1 { ", all zero" } else { "" },
        tiles.values().map(|tile| tile.elements).sum::<usize>(),
        expected.len(),
        count(tiles.len(), "tile"),
    );
    Err(Mismatch { message, first: Some((page, index)) })
}

/// Panics, naming the first bad tile, unless two arrays are close. The tolerance is a [`Tolerance`],
/// or the [`Format`] that the result was computed in.
#[track_caller]
pub fn assert_close<'a, A, E, D>(
    actual: impl AsArray<'a, A, D>,
    expected: impl AsArray<'a, E, D>,
    tolerance: impl Into<Tolerance>,
) where
    A: Copy + Into<f64> + 'a,
    E: Copy + Into<f64> + 'a,
    D: Dimension,
{
    if let Err(mismatch) = compare(actual, expected, tolerance) {
        panic!("{mismatch}");
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, Array3, arr0, array};

    use super::*;

    #[test]
    fn the_first_bad_tile_is_the_lowest_page_and_not_the_first_bad_element() {
        let expected = Array3::from_elem((2, 40, 70), 2.0);
        let mut actual = expected.mapv(|value: f64| value as f32 + 0.1);
        assert_close(&actual, &expected, Format::Bf16);
        actual[[1, 32, 69]] = 9.0;
        (actual[[1, 35, 33]], actual[[1, 36, 33]]) = (0.0, 0.0);
        let mismatch = compare(&actual, &expected, Format::Bf16).unwrap_err();
        assert_eq!((mismatch.page(), mismatch.index()), (Some(10), Some(&[1, 35, 33][..])));
        assert_eq!(
            mismatch.to_string(),
            "the first bad tile is page 10 (tile row 1, column 1), with 2 bad elements, all zero: \
             [1, 35, 33] is 0, and 2 was expected, within 1.2e-1; in all, 3 of 5600 elements \
             differ, in 2 tiles"
        );
    }

    #[test]
    fn a_nan_or_an_infinity_matches_only_itself_and_does_not_widen_the_tolerance() {
        let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1.0, 2.0];
        for (a, b) in (0..odd.len()).flat_map(|a| (0..odd.len()).map(move |b| (a, b))) {
            let [actual, expected] = [a, b].map(|at| array![f64::INFINITY, odd[at]]);
            assert_eq!(compare(&actual, &expected, Format::Bf16).is_ok(), a == b, "{a} and {b}");
        }
    }

    #[test]
    fn a_mask_does_not_widen_the_tolerance_of_other_elements() {
        let expected = array![0.002, -1e30, 0.001, -1e30];
        assert_close(&array![0.00201, -1.01e30, 0.001, -1e30], &expected, Format::Bf16);
        let mismatch = compare(&array![0.002, -1e30, 0.0, -1e30], &expected, Format::Bf16);
        assert_eq!(mismatch.unwrap_err().index(), Some(&[2][..]));
    }

    #[test]
    fn each_format_has_its_own_tolerance_and_integers_have_none() {
        let passes = |format| compare(&arr0(1001), &arr0(1000), format).is_ok();
        assert_eq!([Format::Bf16, Format::F32, Format::I32].map(passes), [true, false, false]);
        assert!(compare(&array![0.0], &array![1e200], Format::F64).is_err());
    }

    #[test]
    fn zeros_never_pass_for_small_values_in_any_format() {
        for (&format, size) in Format::ALL.iter().flat_map(|f| [(f, 1e-300), (f, 1e-3), (f, 1.0)]) {
            let expected = array![size, -size, size, size];
            assert!(compare(&Array1::<f64>::zeros(4), &expected, format).is_err(), "{format}");
        }
    }

    #[test]
    fn shapes_must_be_equal_and_empty_arrays_are_close() {
        let [none, one] = [0, 1].map(Array1::<f32>::zeros);
        assert_close(&none, &none, Tolerance::EXACT);
        assert_eq!(compare(&none, &one, Tolerance::EXACT).unwrap_err().page(), None);
    }
}
