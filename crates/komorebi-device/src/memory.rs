//! Where a tensor's pages are, and allocating them in DRAM.

use std::{ops::Range, sync::Mutex};

use crate::{Arena, DeviceError, lock};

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
}

/// Allocates pages interleaved over DRAM banks. An allocation has the same addresses in every bank.
#[derive(Debug)]
pub struct DramAllocator {
    addresses: Mutex<Arena>,
    banks: u64,
}

impl DramAllocator {
    /// `addresses` are those that are free in each bank. They must fit in 32 bits.
    pub fn new(addresses: Range<u64>, banks: u32) -> Self {
        Self { addresses: Mutex::new(Arena::new(addresses)), banks: banks.into() }
    }

    /// Implements [`Device::allocate`](crate::Device::allocate).
    pub fn allocate(&self, pages: u32, page_bytes: u32) -> Result<Allocation, DeviceError> {
        let allocation = Allocation { space: Space::Dram, address: 0, pages, page_bytes };
        let per_bank = (u64::from(pages).div_ceil(self.banks) * allocation.stride()).max(64);
        let mut addresses = lock(&self.addresses);
        let address = addresses.take_low(per_bank).ok_or_else(|| DeviceError::OutOfDram {
            needed: per_bank.saturating_mul(self.banks),
            largest: addresses.largest_free() * self.banks,
        })?;
        Ok(Allocation { address: address as u32, ..allocation })
    }

    /// Implements [`Device::free`](crate::Device::free).
    pub fn free(&self, allocation: &Allocation) {
        lock(&self.addresses).give_back(allocation.address.into());
    }
}
