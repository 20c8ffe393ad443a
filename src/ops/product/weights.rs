//! A layer's weights, in the order in which they are read.

use std::ops::Range;

use komorebi_tile::TILE;
use ndarray::{Array2, AsArray, Ix1, Ix2};

use crate::{Element, Error, Format, Layout, Panels, Result, Session, Tensor, pack};

/// DST holds the sums of this many tiles, which in bf16 also fill the NoC's largest packet.
const WIDEST_STRIP: usize = 8;

pub(super) const FORMATS: [Format; 5] =
    [Format::Bf16, Format::F32, Format::F64, Format::Bfp8, Format::Bfp4];

/// The format of the bias of such weights.
pub(super) fn bias_format(weights: Format) -> Format {
    if weights == Format::F64 { Format::F64 } else { Format::F32 }
}

/// The tiles of one page, for `n` rows of W: as many as fit, evened out so that few are padding.
pub(super) fn strip(n: usize) -> usize {
    let tiles = n.div_ceil(TILE).max(1);
    tiles.div_ceil(tiles.div_ceil(WIDEST_STRIP))
}

pub(super) fn panels(n: usize) -> Panels {
    Panels::of_columns(strip(n), 1).expect("a strip has 1 to 8 tiles")
}

fn check_format(format: Format) -> Result<()> {
    if FORMATS.contains(&format) {
        return Ok(());
    }
    Err(Error::shape(format!("weights are bf16, f32, f64, bfp8 or bfp4, not {format}")))
}

/// The W of a [`Gemv`](super::Gemv), and its bias if it has one, on the device.
///
/// W is transposed and packed into [`Panels`] that are up to 8 tiles wide, so one read brings a
/// whole step. The order is the same for any number of tokens or cores. Clones share the memory.
///
/// ```
/// use komorebi::{Format, Session, ndarray::Array2, ops::Weights};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("layer.bin");
/// let session = Session::open()?;
/// Weights::pack(&session, &Array2::<f32>::ones((40, 70)), Format::Bfp8)?.save(&path)?;
/// assert_eq!(Weights::load(&session, &path)?.shape(), [40, 70]);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Weights {
    pub(super) session: Session,
    pub(super) shape: [usize; 2],
    pub(super) format: Format,
    pub(super) packed: Tensor,
    /// `[32, n]`, with all rows the same.
    pub(in crate::ops) bias: Option<Tensor>,
}

impl Weights {
    /// Packs `w`, which is `[n, k]` with any strides, as bf16, f32, f64, bfp8 or bfp4.
    pub fn pack<'a, T: Element>(
        session: &Session,
        w: impl AsArray<'a, T, Ix2>,
        format: Format,
    ) -> Result<Self> {
        check_format(format)?;
        let w = w.into();
        let packed = session.packed(w.t(), format, panels(w.nrows()))?;
        Ok(Self { session: session.clone(), shape: w.dim().into(), format, packed, bias: None })
    }

    /// Like [`pack`](Self::pack), for a W of shape `[n, k]` that is never whole in the host's memory.
    /// `rows` is asked for each range of up to 256 rows, in order.
    ///
    /// ```
    /// use komorebi::{Error, Format, Session, ndarray::Array2, ops::Weights};
    ///
    /// let ones = |rows: std::ops::Range<usize>| Ok::<_, Error>(Array2::<f32>::ones((rows.len(), 70)));
    /// let weights = Weights::pack_rows(&Session::open()?, [1000, 70], Format::Bf16, ones)?;
    /// assert_eq!(weights.shape(), [1000, 70]);
    /// # Ok::<(), komorebi::Error>(())
    /// ```
    pub fn pack_rows<T: Element, E: From<Error>>(
        session: &Session,
        shape @ [n, k]: [usize; 2],
        format: Format,
        mut rows: impl FnMut(Range<usize>) -> Result<Array2<T>, E>,
    ) -> Result<Self, E> {
        check_format(format)?;
        let (strip_rows, strip_pages) = (strip(n) * TILE, k.div_ceil(TILE));
        let pages = n.div_ceil(strip_rows).saturating_mul(strip_pages);
        let stored = [pages, strip(n) * format.tile_bytes() as usize];
        let packed = Tensor::allocate(&session.chip, &stored, Format::U8, Layout::Row)?;
        for first in (0..n).step_by(strip_rows) {
            let range = first..n.min(first + strip_rows);
            let part = rows(range.clone())?;
            if part.dim() != (range.len(), k) {
                let given = part.shape();
                let problem = format!("rows {range:?} of W of shape {shape:?} cannot be {given:?}");
                return Err(Error::shape(problem).into());
            }
            let bytes = pack(part.t(), format, panels(n)).map_err(|mut error| {
                if let Error::Unrepresentable { index, .. } = &mut error {
                    *index = vec![first + index[1], index[0]];
                }
                error
            })?;
            packed.write_pages(first / strip_rows * strip_pages, &bytes)?;
        }
        Ok(Self { session: session.clone(), shape, format, packed, bias: None })
    }

    /// The same weights, with a number that is added to each of the `n` outputs. It is kept in f32,
    /// or in f64 if the weights are.
    pub fn with_bias<'a, T: Element>(&self, bias: impl AsArray<'a, T, Ix1>) -> Result<Self> {
        let (bias, shape) = (bias.into(), self.shape);
        let Some(rows) = bias.broadcast((TILE, shape[0])).filter(|_| bias.len() == shape[0]) else {
            return Err(Error::shape(format!(
                "a bias of shape {:?} does not suit W of shape {shape:?}; give one number for each \
                 row of W",
                bias.shape()
            )));
        };
        let bias = self.session.tensor(rows, bias_format(self.format))?;
        Ok(Self { bias: Some(bias), ..self.clone() })
    }

    /// The `[n, k]` of W.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The tiles in a page of [`packed`](Self::packed).
    pub(crate) fn strip(&self) -> usize {
        strip(self.shape[0])
    }

    /// All that a plan for them depends on, in words.
    pub(crate) fn kind(&self) -> String {
        let bias = if self.bias.is_some() { "a" } else { "no" };
        format!("{:?} of {} with {bias} bias", self.shape, self.format)
    }

    /// The format of W on the device.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The packed pages, as [`Session::packed`] makes them. They are the only copy, so a write to
    /// them changes every plan of these weights.
    pub fn packed(&self) -> &Tensor {
        &self.packed
    }
}
