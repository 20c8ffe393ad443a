//! DRAM, and the tensors in it.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use komorebi_faults::NocFault;
use komorebi_tile::Format;

use crate::{
    native::os::{HUGE_PAGE, Mapping},
    protocol::{
        self, Tensor,
        layout::{BANK_ADDRESSES, BANK_BYTES, BANKS},
        poison,
    },
};

/// A tensor that kernels wrote this few rounds ago is probably still being written, unless a command
/// has ended since. Every write would force its aliases to be copied.
const QUIET_ROUNDS: u64 = 32;
/// About what a tensor can keep of a host's last cache, beside the op's other operands.
const CACHE_BYTES: u64 = 12 << 20;
/// A tensor this large is worth huge pages that it leaves mostly empty.
const LARGE_TENSOR: u64 = 4 << 20;
/// A smaller one never asks for them, since it could have thousands of neighbours to look at.
const MIN_HUGE_PAGE_TENSOR: u64 = 128 << 10;

/// A page's format, the height of its tiles, and its bytes.
type PageKind = (Format, u32, u32);

fn page_kind(buffer: &protocol::Buffer) -> PageKind {
    (buffer.format, buffer.tile_rows, buffer.page_bytes)
}

/// Cores that are 64 apart share one.
pub fn core_bit(core: u32) -> u64 {
    1 << (core % u64::BITS)
}

#[derive(Debug)]
struct Entry {
    tensor: Tensor,
    /// Where it ends in bank 0.
    end: u64,
    /// The [bit](core_bit) of each core whose L1 may alias a page of it; see [`super::l1`].
    aliased: AtomicU64,
    /// The first round in which it may be aliased again.
    aliasable_from: u64,
    /// The bytes that kernels have read or written.
    used: u64,
}

/// Bytes of one tensor, in one bank.
#[derive(Clone, Copy, Debug)]
pub struct BankAddress {
    pub bank: u32,
    pub address: u32,
    /// A hint: where the tensor was among the entries.
    pub entry: u32,
}

impl BankAddress {
    pub fn new(bank: u32, address: u32) -> Self {
        Self { bank, address, entry: 0 }
    }

    /// The position in [`Dram::bytes`].
    pub fn offset(self) -> usize {
        (u64::from(self.bank) * BANK_BYTES + u64::from(self.address)) as usize
    }
}

#[derive(Debug)]
pub struct Dram {
    /// All banks, one after another.
    pub bytes: Mapping,
    /// By address. A freed tensor stays, with no pages, until another takes its addresses, so that
    /// freeing moves no entries and reusing them rarely does.
    entries: Vec<Entry>,
    /// Their addresses again, which a search finds in fewer cache lines.
    starts: Vec<u32>,
    /// Where a page of poison is for each kind of buffer in the launch.
    poison: Vec<(PageKind, usize)>,
    round: u64,
}

impl Tensor {
    /// Its addresses in a bank.
    fn extent(&self, bank: u32) -> Range<u64> {
        let pages = u64::from(self.pages.saturating_sub(bank).div_ceil(BANKS));
        u64::from(self.address)..u64::from(self.address) + pages * self.stride
    }
}

impl Dram {
    pub fn new(bytes: Mapping) -> Self {
        Self { bytes, entries: Vec::new(), starts: Vec::new(), poison: Vec::new(), round: 0 }
    }

    /// Counts a transfer, and gives a tensor huge pages once kernels begin a second pass over it.
    ///
    /// Neighbouring tiles lie in different pages of the host, so with small pages nearly every tile
    /// misses the TLB. Changing them costs a copy, which a single pass would not repay.
    #[inline]
    pub fn count_use(&mut self, place: BankAddress, bytes: u32) {
        let Some(index) = self.index_at(place) else { return };
        let Entry { tensor, used, .. } = &mut self.entries[index];
        let size = u64::from(tensor.pages) * tensor.stride;
        let before = std::mem::replace(used, *used + u64::from(bytes));
        if size >= MIN_HUGE_PAGE_TENSOR && (before..*used).contains(&size) {
            let addresses = tensor.extent(0);
            self.use_huge_pages(addresses);
        }
    }

    /// A huge page takes memory for its gaps too. So a tensor gets those that are nearly full, and a
    /// large one also those that hold a third of it.
    #[cold]
    fn use_huge_pages(&self, own: Range<u64>) {
        let (page, length) = (HUGE_PAGE as u64, own.end - own.start);
        for start in (own.start / page * page..own.end).step_by(HUGE_PAGE) {
            let end = start + page;
            let within = |from: u64, to: u64| to.min(end).saturating_sub(from.max(start));
            let [first, last] = [start, end]
                .map(|at| self.entries.partition_point(|it| u64::from(it.tensor.address) < at));
            let entries = self.entries[first.saturating_sub(1)..last].iter();
            let filled: u64 = entries.map(|it| within(it.tensor.address.into(), it.end)).sum();
            let is_large = length * u64::from(BANKS) >= LARGE_TENSOR;
            if filled >= page / 8 * 7 || (is_large && 3 * within(own.start, own.end) >= length) {
                for base in (0..u64::from(BANKS)).map(|bank| bank * BANK_BYTES) {
                    self.bytes.use_huge_pages((base + start) as usize..(base + end) as usize);
                }
            }
        }
    }

    pub fn end_round(&mut self) {
        self.round += 1;
    }

    /// What a command wrote is now likely to be read.
    pub fn end_command(&mut self) {
        self.round += QUIET_ROUNDS;
    }

    /// Forgets all tensors.
    pub fn reset(&mut self) {
        self.entries.clear();
        self.starts.clear();
    }

    /// Writes a page of poison for each kind of buffer below the tensors of bank 0, while they fit.
    pub fn lay_out_poison<'a>(&mut self, buffers: impl Iterator<Item = &'a protocol::Buffer>) {
        self.poison.clear();
        // No page can alias offset 0.
        let mut start = 64;
        for buffer in buffers {
            let end = start + buffer.page_bytes as usize;
            if self.poison(buffer).is_none() && end as u64 <= BANK_ADDRESSES.start {
                poison::fill(&mut self.bytes[start..end], buffer.format, buffer.tile_rows);
                self.poison.push((page_kind(buffer), start));
                start = end.next_multiple_of(64);
            }
        }
    }

    /// The offset of the poison that a fresh page of a buffer can alias.
    pub fn poison(&self, buffer: &protocol::Buffer) -> Option<usize> {
        self.poison.iter().find(|(kind, _)| *kind == page_kind(buffer)).map(|&(_, offset)| offset)
    }

    /// Adds a tensor, in place of any entries that start among its addresses.
    pub fn insert(&mut self, tensor: Tensor) {
        let Range { start, end } = tensor.extent(0);
        let [first, last] = [start, end.max(start + 1)]
            .map(|at| self.entries.partition_point(|entry| u64::from(entry.tensor.address) < at));
        let entry = Entry { tensor, end, aliased: 0.into(), aliasable_from: 0, used: 0 };
        self.entries.splice(first..last, [entry]);
        self.starts.splice(first..last, [tensor.address]);
    }

    pub fn remove(&mut self, address: u32) -> Option<Tensor> {
        let index = self.index(address)?;
        let Entry { tensor, end, .. } = &mut self.entries[index];
        let gone = *tensor;
        (tensor.pages, *end) = (0, 0);
        Some(gone)
    }

    /// The last entry that starts at or before an address, unless its tensor has been freed.
    #[inline]
    fn index(&self, address: u32) -> Option<usize> {
        let after = self.starts.partition_point(|&start| start <= address);
        after.checked_sub(1).filter(|&index| self.entries[index].tensor.pages > 0)
    }

    #[inline]
    fn index_at(&self, BankAddress { address, entry, .. }: BankAddress) -> Option<usize> {
        match self.entries.get(entry as usize) {
            Some(it) if it.tensor.address <= address && u64::from(address) < it.end => {
                Some(entry as usize)
            }
            _ => self.index(address),
        }
    }

    /// The tensor that starts at `base`, which is usually the one at `place`.
    #[inline]
    pub fn tensor_from(&self, base: u32, place: BankAddress) -> Option<Tensor> {
        let index = self.index_at(BankAddress { address: base, ..place })?;
        Some(self.entries[index].tensor).filter(|tensor| tensor.address == base)
    }

    /// The only tensor that can hold an address.
    pub fn tensor(&self, address: u32) -> Option<Tensor> {
        self.index(address).map(|index| self.entries[index].tensor)
    }

    /// The place of a transfer, if it stays inside one tensor.
    #[inline]
    pub fn place(&self, bank: u32, address: u64, bytes: u32) -> Option<BankAddress> {
        let entry = self.index(address.try_into().ok()?)?;
        (address + u64::from(bytes) <= self.entries[entry].tensor.extent(bank).end)
            .then_some(BankAddress { bank, address: address as u32, entry: entry as u32 })
    }

    /// Why a transfer has no place.
    #[cold]
    pub fn misplaced(&self, bank: u32, address: u64) -> NocFault {
        if let Some(tensor) = u32::try_from(address).ok().and_then(|it| self.tensor(it)) {
            let row = (address - u64::from(tensor.address)) / tensor.stride.max(1);
            let page = row * u64::from(BANKS) + u64::from(bank);
            if page < 2 * u64::from(tensor.pages + BANKS) {
                return NocFault::PastTensor { page, pages: tensor.pages };
            }
        }
        NocFault::NoTensor { bank, address }
    }

    /// Whether the tensor at a place is too large to stay in the host's caches.
    pub fn outgrows_caches(&self, place: BankAddress) -> bool {
        let tensor = self.index_at(place).map(|index| &self.entries[index].tensor);
        tensor.is_some_and(|tensor| u64::from(tensor.pages) * tensor.stride >= CACHE_BYTES)
    }

    /// Whether kernels are writing the tensor at a place. Then no page of L1 that was read from it
    /// aliases it, and none will in this round.
    pub fn is_being_written(&self, place: BankAddress) -> bool {
        self.index_at(place).is_some_and(|index| self.entries[index].aliasable_from > self.round)
    }

    /// Whether a core may alias bytes at a place rather than copy them. If so, notes that it does.
    pub fn try_alias(&self, place: BankAddress, core: u32) -> bool {
        let entry = self.index_at(place).map(|index| &self.entries[index]);
        entry.filter(|entry| entry.aliasable_from <= self.round).is_some_and(|entry| {
            if entry.aliased.load(Relaxed) & core_bit(core) == 0 {
                entry.aliased.fetch_or(core_bit(core), Relaxed);
            }
            true
        })
    }

    /// The tensor at a place is about to change. If it is aliased, returns its addresses, and the
    /// bits of the cores that must first take their own copies.
    #[inline]
    pub fn unalias(&mut self, place: BankAddress, by_kernel: bool) -> Option<(Range<u64>, u64)> {
        let index = self.index_at(place)?;
        let entry = &mut self.entries[index];
        entry.aliasable_from = if by_kernel { self.round + QUIET_ROUNDS } else { 0 };
        let cores = std::mem::take(entry.aliased.get_mut());
        (cores != 0).then(|| (entry.tensor.extent(0), cores))
    }
}
