//! Moving pages and arrays to and from an allocation, in DRAM or L1, on any device.

use komorebi_tile::{Geometry, Scalar, Strided};

use crate::{Allocation, Converter, Device, DeviceError, Space};

type Result = std::result::Result<(), DeviceError>;

impl dyn Device + '_ {
    /// Writes whole pages from page `first`.
    pub fn write_pages(&self, to: &Allocation, first: u32, bytes: &[u8]) -> Result {
        match to.space {
            _ if bytes.is_empty() => Ok(()),
            Space::Dram => self.write_dram(to, first, bytes),
            Space::L1 => (first..)
                .zip(bytes.chunks(to.page_bytes as usize))
                .try_for_each(|(core, page)| self.write_l1(core, to.address, page)),
        }
    }

    /// Reads whole pages from page `first`.
    pub fn read_pages(&self, from: &Allocation, first: u32, out: &mut [u8]) -> Result {
        match from.space {
            _ if out.is_empty() => Ok(()),
            Space::Dram => self.read_dram(from, first, out),
            Space::L1 => (first..)
                .zip(out.chunks_mut(from.page_bytes as usize))
                .try_for_each(|(core, page)| self.read_l1(core, from.address, page)),
        }
    }

    fn converter_for(&self, allocation: &Allocation) -> Option<&dyn Converter> {
        self.extensions().converter.filter(|_| allocation.space == Space::Dram)
    }

    /// Sets every byte of an allocation to zero.
    pub fn clear(&self, allocation: &Allocation) -> Result {
        const CHUNK_BYTES: u32 = 4 << 20;
        if let Some(converter) = self.converter_for(allocation) {
            return converter.clear(allocation);
        }
        let Allocation { pages, page_bytes, .. } = *allocation;
        let step = (CHUNK_BYTES / page_bytes.max(1)).clamp(1, pages.max(1));
        let zeros = vec![0; step as usize * page_bytes as usize];
        (0..pages).step_by(step as usize).try_for_each(|first| {
            let bytes = step.min(pages - first) as usize * page_bytes as usize;
            self.write_pages(allocation, first, &zeros[..bytes])
        })
    }

    /// Converts an array, and writes its pages from page `first`. If a value does not fit the
    /// format, nothing is written.
    pub fn write_array(
        &self,
        to: &Allocation,
        first: u32,
        geometry: &Geometry,
        source: &Strided<'_>,
    ) -> Result {
        if let Some(converter) = self.converter_for(to) {
            return converter.write_array(to, first, geometry, source);
        }
        let mut pages = vec![0; geometry.pages() * geometry.page_bytes()];
        for (page, out) in pages.chunks_mut(geometry.page_bytes().max(1)).enumerate() {
            komorebi_tile::encode(geometry, source, page, out)?;
        }
        self.write_pages(to, first, &pages)
    }

    /// Reads the pages of an array from page `first`, into dense row-major elements.
    pub fn read_array(
        &self,
        from: &Allocation,
        first: u32,
        geometry: &Geometry,
        scalar: Scalar,
        out: &mut [u8],
    ) -> Result {
        if let Some(converter) = self.converter_for(from) {
            return converter.read_array(from, first, geometry, scalar, out);
        }
        let mut pages = vec![0; geometry.pages() * geometry.page_bytes()];
        self.read_pages(from, first, &mut pages)?;
        for (page, bytes) in pages.chunks(geometry.page_bytes().max(1)).enumerate() {
            komorebi_tile::decode(geometry, page, bytes, scalar, 0, out)?;
        }
        Ok(())
    }
}
