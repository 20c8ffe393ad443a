//! Packing a matrix into panels, on the host or in DRAM.

use std::{sync::Arc, thread};

use komorebi_tile::{Paging, Panels, Strided, TILE};
use ndarray::{ArrayView2, AsArray, Ix2};

use super::{
    Element, Layout, Tensor,
    transfer::{host_zeros, with_strided},
};
use crate::{Error, Format, Result, chip::Chip};

/// How much a thread packs before each write. This much stays in its CPU's cache.
const PIECE_BYTES: usize = 256 << 10;

impl Tensor {
    /// Implements `Session::packed`, on all the host's CPUs.
    pub(crate) fn from_panels<T: Element>(
        chip: &Arc<Chip>,
        matrix: ArrayView2<'_, T>,
        format: Format,
        panels: Panels,
    ) -> Result<Self> {
        let _span = tracing::info_span!("pack", shape = ?matrix.shape()).entered();
        let [blocks, bytes] = blocks_and_bytes(matrix.dim(), format, panels);
        let tensor = Self::allocate(chip, &[blocks, bytes], Format::U8, Layout::Row)?;
        if blocks == 0 {
            return Ok(tensor);
        }
        let piece = PIECE_BYTES.div_ceil(bytes);
        let cpus = thread::available_parallelism().map_or(1, usize::from);
        let share = blocks.div_ceil(cpus).next_multiple_of(piece);
        with_strided(matrix.into_dyn(), |source| {
            let pack = |start: usize| {
                let (end, mut buffer) = (blocks.min(start + share), vec![0; piece * bytes]);
                (start..end).step_by(piece).try_for_each(|first| {
                    let buffer = &mut buffer[..piece.min(end - first) * bytes];
                    pack_blocks(source, format, panels, first, buffer)?;
                    chip.to_sdk_result(chip.device.write_pages(
                        tensor.allocation()?,
                        first as u32,
                        buffer,
                    ))
                })
            };
            thread::scope(|scope| {
                let spawn = |start| {
                    (start, thread::Builder::new().spawn_scoped(scope, move || pack(start)))
                };
                let others: Vec<_> = (share..blocks).step_by(share).map(spawn).collect();
                pack(0)?;
                // This thread does the work of any that could not be started.
                others.into_iter().try_for_each(|(start, other)| match other {
                    Ok(other) => other.join().expect("packing cannot panic"),
                    Err(_) => pack(start),
                })
            })
        })??;
        Ok(tensor)
    }
}

/// Packs a matrix with any strides into [`Panels`] on the host: all blocks, one after another.
///
/// ```
/// use komorebi::{Format, Panels, ndarray::array, pack};
///
/// let bytes = pack(array![[1, 2], [3, 4]].t(), Format::U8, Panels::of_rows(1, 1).unwrap())?;
/// assert_eq!((&bytes[..3], &bytes[16..19]), (&[1, 3, 0][..], &[2, 4, 0][..]));
/// # Ok::<(), komorebi::Error>(())
/// ```
pub fn pack<'a, T: Element>(
    matrix: impl AsArray<'a, T, Ix2>,
    format: Format,
    panels: Panels,
) -> Result<Vec<u8>> {
    let matrix = matrix.into();
    let [blocks, bytes] = blocks_and_bytes(matrix.dim(), format, panels);
    let mut packed = host_zeros(blocks.saturating_mul(bytes))?;
    if blocks > 0 {
        with_strided(matrix.into_dyn(), |all| pack_blocks(all, format, panels, 0, &mut packed))??;
    }
    Ok(packed)
}

fn blocks_and_bytes((rows, columns): (usize, usize), format: Format, panels: Panels) -> [usize; 2] {
    let blocks = panels.blocks([rows.div_ceil(TILE), columns.div_ceil(TILE)]);
    [blocks, panels.block_tiles() * format.tile_bytes() as usize]
}

/// Fills `out` with the blocks from `first` on.
fn pack_blocks(
    source: &Strided<'_>,
    format: Format,
    panels: Panels,
    first: usize,
    out: &mut [u8],
) -> Result<()> {
    let geometry = source.geometry(format, Paging::Tiles { rows: TILE as u32 });
    let geometry = geometry.map_err(|error| Error::shape(error.to_string()))?;
    let blocks = out.chunks_exact_mut(panels.block_tiles() * geometry.page_bytes());
    let mut blocks = (first..).zip(blocks);
    blocks.try_for_each(|(block, out)| panels.pack(&geometry, source, block, out)).map_err(
        |error| {
            let index = vec![error.index / geometry.columns(), error.index % geometry.columns()];
            Error::Unrepresentable { index, value: error.value, kind: format.name() }
        },
    )
}
