//! Tracks a chip's tensors, and which of them a dropped run may have left half written.
//!
//! Kernels get only 32-bit arguments, and nothing says which tensors a command writes. So every tensor that the
//! aborted work could reach counts as unfinished: those whose addresses it was given, and those whose addresses
//! are stored in such a tensor.

use std::{collections::BTreeMap, ops::Range};

use komorebi_device::{Allocation, Device, Space};

use crate::{Error, Format, Result};

/// A tensor of integers that is larger than this is assumed to hold no addresses.
const MAX_TABLE_BYTES: u64 = 1 << 20;

/// A tensor's memory and its address there.
type Address = (Space, u32);

fn key(allocation: &Allocation) -> Address {
    (allocation.space, allocation.address)
}

/// A session's tensors, and which of them are unfinished.
#[derive(Debug, Default)]
pub(crate) struct Tensors {
    live: BTreeMap<Address, (Allocation, Format)>,
    unfinished: BTreeMap<Address, Unfinished>,
}

#[derive(Debug)]
struct Unfinished {
    /// The tensors whose addresses it holds.
    holds: Vec<Address>,
    /// An error has told the user that the work had not ended.
    reported: bool,
    /// The pages that the host has written since, a bit for each, and how many they are.
    rewritten: Vec<u64>,
    count: u32,
}

impl Tensors {
    pub fn insert(&mut self, allocation: Allocation, format: Format) {
        self.live.insert(key(&allocation), (allocation, format));
    }

    pub fn remove(&mut self, allocation: &Allocation) {
        self.live.remove(&key(allocation));
        self.unfinished.remove(&key(allocation));
    }

    /// The lowest address of a sharded tensor.
    pub fn lowest_in_l1(&self) -> Option<u32> {
        self.live.range((Space::L1, 0)..).next().map(|(&(_, address), _)| address)
    }

    pub fn is_unfinished(
        &self,
        allocation: &Allocation,
        pages: impl Iterator<Item = Range<u32>>,
    ) -> bool {
        self.unfinished.get(&key(allocation)).is_some_and(|Unfinished { rewritten, .. }| {
            pages.flatten().any(|page| rewritten[page as usize / 64] >> (page % 64) & 1 == 0)
        })
    }

    /// The host has replaced some pages of a tensor. Once that is all of them, it is finished.
    pub fn rewritten(&mut self, allocation: &Allocation, pages: impl Iterator<Item = Range<u32>>) {
        let Some(Unfinished { rewritten, count, .. }) = self.unfinished.get_mut(&key(allocation))
        else {
            return;
        };
        for page in pages.flatten() {
            let (word, bit) = (&mut rewritten[page as usize / 64], 1 << (page % 64));
            *count += u32::from(*word & bit == 0);
            *word |= bit;
        }
        if *count == allocation.pages {
            self.unfinished.remove(&key(allocation));
        }
    }

    /// Marks the tensors of aborted work that had these arguments. `reported` says that the user has already had a timeout for that work.
    pub fn abort(&mut self, words: Vec<u32>, reported: bool, device: &dyn Device) {
        let banks = device.describe().dram_banks;
        let mut reached = self.pointed_at(&words, banks);
        while let Some(key) = reached.pop() {
            if !self.unfinished.contains_key(&key) {
                let holds = self.pointed_at(&table(self.live[&key], device), banks);
                reached.extend(&holds);
                let rewritten = vec![0; self.live[&key].0.pages.div_ceil(64) as usize];
                self.unfinished.insert(key, Unfinished { holds, reported, rewritten, count: 0 });
            }
        }
    }

    /// Checks the arguments of new work. One that points at an unfinished tensor is refused, since the user may believe it finished. After a reported timeout, though, the work is taken for a retry that writes the tensor again.
    pub fn admit(&mut self, words: impl IntoIterator<Item = u32>) -> Result<()> {
        if self.unfinished.is_empty() {
            return Ok(());
        }
        let addresses = words.into_iter().flat_map(|word| [(Space::Dram, word), (Space::L1, word)]);
        let mut addresses = Vec::from_iter(addresses);
        if addresses.iter().filter_map(|key| self.unfinished.get(key)).any(|it| !it.reported) {
            return Err(Error::Unfinished);
        }
        while let Some(key) = addresses.pop() {
            addresses.extend(self.unfinished.remove(&key).into_iter().flat_map(|it| it.holds));
        }
        Ok(())
    }

    /// The tensors that any of these values points into.
    fn pointed_at(&self, words: &[u32], banks: u32) -> Vec<Address> {
        let holder = |space, word: u32| {
            let (&key, (tensor, _)) = self.live.range((space, 0)..=(space, word)).next_back()?;
            let rows = if space == Space::Dram { tensor.pages.div_ceil(banks) } else { 1 };
            (u64::from(word - tensor.address) < u64::from(rows) * tensor.stride()).then_some(key)
        };
        let words = words.iter().filter(|&&word| word != 0);
        let found = words.flat_map(|&word| [Space::Dram, Space::L1].map(|it| holder(it, word)));
        found.flatten().collect()
    }
}

/// The content of a tensor, if it may hold addresses.
fn table((tensor, format): (Allocation, Format), device: &dyn Device) -> Vec<u32> {
    let bytes = u64::from(tensor.pages) * u64::from(tensor.page_bytes);
    if !matches!(format, Format::U32 | Format::I32) || bytes > MAX_TABLE_BYTES {
        return Vec::new();
    }
    let mut words = vec![0; bytes as usize / 4];
    // If the device is lost, reading any tensor fails by itself.
    let _ = device.read_pages(&tensor, 0, bytemuck::cast_slice_mut(&mut words));
    words
}
