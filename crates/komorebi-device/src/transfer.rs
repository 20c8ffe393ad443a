//! Where a tensor's pages are, and moving them with the plain calls that every device has.

use komorebi_tile::{Geometry, Scalar, Strided};

use crate::{Device, DeviceError};

/// The memory that holds an [`Allocation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Space {
    /// Page `p` is in bank `p % banks`, at `address + p / banks * stride`.
    Dram,
    /// Page `p` is in the L1 of core `p`, at `address`.
    L1,
}

/// Pages in a device's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// Which memory.
    pub space: Space,
    /// The address that kernels use.
    pub address: u32,
    /// The number of pages.
    pub pages: u32,
    /// Bytes in a page, without padding.
    pub page_bytes: u32,
}

impl Allocation {
    /// The distance between pages of one DRAM bank, and the room that a page takes in L1.
    pub fn stride(&self) -> u64 {
        u64::from(self.page_bytes).next_multiple_of(64)
    }

    /// Writes whole pages from page `first`, in either memory.
    pub fn write<D>(&self, device: &D, first: u32, bytes: &[u8]) -> Result<(), DeviceError>
    where
        D: Device + ?Sized,
    {
        match self.space {
            _ if bytes.is_empty() => Ok(()),
            Space::Dram => device.write_dram(self, first, bytes),
            Space::L1 => (first..)
                .zip(bytes.chunks(self.page_bytes as usize))
                .try_for_each(|(core, page)| device.write_l1(core, self.address, page)),
        }
    }

    /// Reads whole pages from page `first`, in either memory.
    pub fn read<D>(&self, device: &D, first: u32, out: &mut [u8]) -> Result<(), DeviceError>
    where
        D: Device + ?Sized,
    {
        match self.space {
            _ if out.is_empty() => Ok(()),
            Space::Dram => device.read_dram(self, first, out),
            Space::L1 => (first..)
                .zip(out.chunks_mut(self.page_bytes as usize))
                .try_for_each(|(core, page)| device.read_l1(core, self.address, page)),
        }
    }

    /// Sets every byte to zero, by writing.
    pub fn clear<D: Device + ?Sized>(&self, device: &D) -> Result<(), DeviceError> {
        const CHUNK_BYTES: u32 = 4 << 20;
        let step = (CHUNK_BYTES / self.page_bytes.max(1)).clamp(1, self.pages.max(1));
        let zeros = vec![0; step as usize * self.page_bytes as usize];
        (0..self.pages).step_by(step as usize).try_for_each(|first| {
            let pages = step.min(self.pages - first);
            self.write(device, first, &zeros[..pages as usize * self.page_bytes as usize])
        })
    }

    /// Does [`Device::write_array`], converting on this thread.
    pub fn write_array<D: Device + ?Sized>(
        &self,
        device: &D,
        first: u32,
        geometry: &Geometry,
        source: &Strided<'_>,
    ) -> Result<(), DeviceError> {
        let mut pages = vec![0; geometry.pages() * geometry.page_bytes()];
        for (page, out) in pages.chunks_mut(geometry.page_bytes().max(1)).enumerate() {
            komorebi_tile::encode(geometry, source, page, out)?;
        }
        self.write(device, first, &pages)
    }

    /// Does [`Device::read_array`], converting on this thread.
    pub fn read_array<D: Device + ?Sized>(
        &self,
        device: &D,
        first: u32,
        geometry: &Geometry,
        scalar: Scalar,
        out: &mut [u8],
    ) -> Result<(), DeviceError> {
        let mut pages = vec![0; geometry.pages() * geometry.page_bytes()];
        self.read(device, first, &mut pages)?;
        for (page, bytes) in pages.chunks(geometry.page_bytes().max(1)).enumerate() {
            komorebi_tile::decode(geometry, page, bytes, scalar, 0, out)?;
        }
        Ok(())
    }
}
