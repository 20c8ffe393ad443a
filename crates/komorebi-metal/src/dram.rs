//! Moves interleaved pages with one transfer for each bank, in which they are consecutive.

use komorebi_device::{Allocation, DeviceError, Space};

use crate::chip::{Chip, Memory};

/// One bank's share of a transfer.
struct Share {
    bank: Memory,
    address: u64,
    /// The place of its first page among those transferred. Its others follow every `banks`.
    skip: usize,
    pages: usize,
}

fn shares(
    all: &Allocation,
    first: u32,
    bytes: usize,
    banks: u32,
) -> Result<impl Iterator<Item = Share>, DeviceError> {
    let page_bytes = all.page_bytes as usize;
    let pages = bytes.checked_div(page_bytes).filter(|&pages| {
        let inside = pages as u64 + u64::from(first) <= all.pages.into();
        all.space == Space::Dram && pages * page_bytes == bytes && inside
    });
    let pages = pages.ok_or_else(|| DeviceError::Unsupported {
        what: format!(
            "a transfer of {bytes} bytes from page {first}, which is not whole pages of {} DRAM \
             pages of {page_bytes} bytes",
            all.pages
        ),
    })?;
    Ok((0..pages.min(banks as usize)).map(move |skip| {
        let page = first + skip as u32;
        Share {
            bank: Memory::Dram { bank: page % banks },
            address: u64::from(all.address) + u64::from(page / banks) * all.stride(),
            skip,
            pages: (pages - skip).div_ceil(banks as usize),
        }
    }))
}

pub(crate) fn write(
    chip: &mut Chip,
    to: &Allocation,
    first: u32,
    bytes: &[u8],
) -> Result<(), DeviceError> {
    let (banks, stride) = (chip.info().dram_banks, to.stride() as usize);
    for share in shares(to, first, bytes.len(), banks)? {
        let mut staged = vec![0; share.pages * stride];
        let pages = bytes.chunks(to.page_bytes as usize).skip(share.skip).step_by(banks as usize);
        for (slot, page) in staged.chunks_mut(stride).zip(pages) {
            slot[..page.len()].copy_from_slice(page);
        }
        chip.write(share.bank, share.address, &staged)?;
    }
    Ok(())
}

pub(crate) fn read(
    chip: &mut Chip,
    from: &Allocation,
    first: u32,
    out: &mut [u8],
) -> Result<(), DeviceError> {
    let (banks, stride) = (chip.info().dram_banks, from.stride() as usize);
    for share in shares(from, first, out.len(), banks)? {
        let mut staged = vec![0; share.pages * stride];
        chip.read(share.bank, share.address, &mut staged)?;
        let pages = out.chunks_mut(from.page_bytes as usize).skip(share.skip);
        for (slot, page) in staged.chunks(stride).zip(pages.step_by(banks as usize)) {
            page.copy_from_slice(&slot[..page.len()]);
        }
    }
    Ok(())
}
