//! A layer's weights, in the order in which they are read.

use komorebi_tile::TILE;
use ndarray::{AsArray, Ix1, Ix2};

use crate::{Element, Error, Format, Panels, Result, Session, Tensor};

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
    pub(super) bias: Option<Tensor>,
}

impl Weights {
    /// Packs `w`, which is `[n, k]` with any strides, as bf16, f32, f64, bfp8 or bfp4.
    pub fn pack<'a, T: Element>(
        session: &Session,
        w: impl AsArray<'a, T, Ix2>,
        format: Format,
    ) -> Result<Self> {
        if !FORMATS.contains(&format) {
            return Err(Error::shape(format!(
                "weights are bf16, f32, f64, bfp8 or bfp4, not {format}"
            )));
        }
        let w = w.into();
        let packed = session.packed(w.t(), format, panels(w.nrows()))?;
        Ok(Self { session: session.clone(), shape: w.dim().into(), format, packed, bias: None })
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
