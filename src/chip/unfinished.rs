//! Tracks the tensors that a dropped run may have left half written, so that reading one is an error.
//!
//! Kernels get only words, and nothing says which tensors a command writes. So every tensor that the
//! aborted work could reach counts: those whose addresses it was given, and those whose addresses
//! are stored in such a tensor.

use std::collections::BTreeMap;

use komorebi_device::{Allocation, Device, Space};

use crate::{Error, Format, Result};

/// A larger tensor of integers is taken for data, and not for a table of addresses.
const MAX_TABLE_BYTES: u64 = 1 << 20;

/// A tensor's memory and its address there.
type Place = (Space, u32);

fn place(allocation: &Allocation) -> Place {
    (allocation.space, allocation.address)
}

/// A session's tensors, and which of them are unfinished.
#[derive(Debug, Default)]
pub(crate) struct Tensors {
    live: BTreeMap<Place, (Allocation, Format)>,
    unfinished: BTreeMap<Place, Unfinished>,
}

#[derive(Debug)]
struct Unfinished {
    /// The tensors whose addresses it holds.
    holds: Vec<Place>,
    /// An error has told the user that the work had not ended.
    reported: bool,
}

impl Tensors {
    pub fn insert(&mut self, allocation: Allocation, format: Format) {
        self.live.insert(place(&allocation), (allocation, format));
    }

    pub fn remove(&mut self, allocation: &Allocation) {
        self.live.remove(&place(allocation));
        self.rewritten(allocation);
    }

    pub fn is_unfinished(&self, allocation: &Allocation) -> bool {
        self.unfinished.contains_key(&place(allocation))
    }

    /// The host has replaced all of a tensor.
    pub fn rewritten(&mut self, allocation: &Allocation) {
        self.unfinished.remove(&place(allocation));
    }

    /// Work that was given these words has been aborted. `reported`: after a wait for it timed out.
    pub fn abort(&mut self, words: Vec<u32>, reported: bool, device: &dyn Device) {
        let banks = device.describe().dram_banks;
        let mut reached = self.pointed_at(&words, banks);
        while let Some(place) = reached.pop() {
            if !self.unfinished.contains_key(&place) {
                let holds = self.pointed_at(&table(self.live[&place], device), banks);
                reached.extend(&holds);
                self.unfinished.insert(place, Unfinished { holds, reported });
            }
        }
    }

    /// New work is given these words. After a reported timeout that is a retry, which writes their
    /// tensors again. Otherwise the user may take them for finished, so the work is refused.
    pub fn reuse(&mut self, words: impl IntoIterator<Item = u32>) -> Result<()> {
        if self.unfinished.is_empty() {
            return Ok(());
        }
        let places = words.into_iter().flat_map(|word| [(Space::Dram, word), (Space::L1, word)]);
        let mut places = Vec::from_iter(places);
        if places.iter().filter_map(|place| self.unfinished.get(place)).any(|it| !it.reported) {
            return Err(Error::Unfinished);
        }
        while let Some(place) = places.pop() {
            places.extend(self.unfinished.remove(&place).into_iter().flat_map(|it| it.holds));
        }
        Ok(())
    }

    /// The tensors among whose addresses any of the words lies.
    fn pointed_at(&self, words: &[u32], banks: u32) -> Vec<Place> {
        let holder = |space, word: u32| {
            let (&place, (tensor, _)) = self.live.range((space, 0)..=(space, word)).next_back()?;
            let rows = if space == Space::Dram { tensor.pages.div_ceil(banks) } else { 1 };
            (u64::from(word - tensor.address) < u64::from(rows) * tensor.stride()).then_some(place)
        };
        let words = words.iter().filter(|&&word| word != 0);
        let found = words.flat_map(|&word| [Space::Dram, Space::L1].map(|it| holder(it, word)));
        found.flatten().collect()
    }
}

/// The words of a tensor that may hold addresses.
fn table((tensor, format): (Allocation, Format), device: &dyn Device) -> Vec<u32> {
    let bytes = u64::from(tensor.pages) * u64::from(tensor.page_bytes);
    if !matches!(format, Format::U32 | Format::I32) || bytes > MAX_TABLE_BYTES {
        return Vec::new();
    }
    let mut words = vec![0; bytes as usize / 4];
    // If the device is lost, reading any tensor fails by itself.
    let _ = tensor.read(device, 0, bytemuck::cast_slice_mut(&mut words));
    words
}
