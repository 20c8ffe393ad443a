//! Converts arrays to and from tensors, here because this process is optimised and the host may
//! not be.

use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use komorebi_tile::{Format, Geometry, Scalar, Strided, Unrepresentable};

use crate::{
    native::ThreadPool,
    protocol::{
        Tensor,
        layout::{BANK_BYTES, BANKS},
    },
};

/// Where a page of a tensor starts in its bank.
fn page_start(tensor: Tensor, page: usize) -> usize {
    tensor.address as usize + page / BANKS as usize * tensor.stride as usize
}

/// Runs a job on each part, side by side, and returns the failure with the lowest index.
fn each<T: Send>(
    pool: &mut ThreadPool,
    parts: impl Iterator<Item = T>,
    job: impl Fn(usize, &mut T) -> Result<(), Unrepresentable> + Sync,
) -> Result<(), Unrepresentable> {
    let parts: Vec<_> = parts.map(|part| Mutex::new((part, Ok(())))).collect();
    pool.run(parts.len(), &|index, _| {
        let (part, result) = &mut *parts[index].lock().expect("the worker aborts on a panic");
        *result = job(index, part);
    });
    let failures = parts.into_iter().filter_map(|part| part.into_inner().ok()?.1.err());
    failures.min_by_key(|failure| failure.index).map_or(Ok(()), Err)
}

/// Whether no element can be refused. It reads the memory in order, which is far quicker than
/// converting it.
fn surely_fit(source: &Strided<'_>, format: Format, pool: &mut ThreadPool) -> bool {
    const PART_BYTES: usize = 1 << 20;
    let (parts, fit) = (Vec::from_iter(source.bytes().chunks(PART_BYTES)), AtomicBool::new(true));
    pool.run(parts.len(), &|index, _| {
        fit.fetch_and(komorebi_tile::surely_fit(source.scalar(), parts[index], format), Relaxed);
    });
    fit.into_inner()
}

/// Writes an array as pages of a tensor from page `first`, or nothing if a value does not fit.
pub fn encode(
    source: &Strided<'_>,
    geometry: &Geometry,
    (tensor, first): (Tensor, usize),
    dram: &mut [u8],
    pool: &mut ThreadPool,
) -> Result<(), Unrepresentable> {
    let (format, page_bytes) = (geometry.format(), geometry.page_bytes());
    let pages_of = |bank: usize| {
        let banks = BANKS as usize;
        ((bank + banks - first % banks) % banks..geometry.pages()).step_by(banks)
    };
    if !surely_fit(source, format, pool) {
        each(pool, (0..BANKS).map(|_| vec![0; page_bytes]), |bank, scratch| {
            pages_of(bank)
                .try_for_each(|page| komorebi_tile::encode(geometry, source, page, scratch))
        })?;
    }
    each(pool, dram.chunks_mut(BANK_BYTES as usize), |bank, bytes| {
        pages_of(bank).try_for_each(|page| {
            let out = &mut bytes[page_start(tensor, first + page)..][..page_bytes];
            komorebi_tile::encode(geometry, source, page, out)
        })
    })
}

/// Reads pages of a tensor from page `first` into dense elements.
pub fn decode(
    (tensor, first): (Tensor, usize),
    geometry: &Geometry,
    scalar: Scalar,
    dram: &[u8],
    mut out: &mut [u8],
    pool: &mut ThreadPool,
) -> Result<(), Unrepresentable> {
    const PARTS: usize = 64;
    let step = geometry.bands().div_ceil(PARTS).max(1);
    let parts = (0..geometry.bands()).step_by(step).map(|band| {
        let last = (band + step).min(geometry.bands()) - 1;
        let elements = geometry.band_elements(band).start..geometry.band_elements(last).end;
        let bytes = out.split_off_mut(..elements.len() * scalar.bytes());
        let pages = band * geometry.band_pages()..(last + 1) * geometry.band_pages();
        (pages, elements.start, bytes.expect("the staging area holds any tensor"))
    });
    each(pool, parts, |_, (pages, first_element, out)| {
        pages.try_for_each(|page| {
            let bank = (first + page) % BANKS as usize * BANK_BYTES as usize;
            let bytes = &dram[bank + page_start(tensor, first + page)..][..geometry.page_bytes()];
            komorebi_tile::decode(geometry, page, bytes, scalar, *first_element, out)
        })
    })
}
