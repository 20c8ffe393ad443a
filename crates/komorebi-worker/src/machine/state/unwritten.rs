//! The bytes of a core's buffers that nothing has written since the program started.
//!
//! Transfers and packs write whole blocks of 64 bytes, which take one bit each. Only a block that
//! is written in part has a bit for each byte.

use std::{collections::BTreeMap, ops::Range};

use crate::protocol::layout::L1_BYTES;

const BLOCK: u32 = 64;

#[derive(Debug, Default)]
pub struct Unwritten {
    /// A bit for each block that has such bytes. Empty until there are some.
    blocks: Vec<u64>,
    /// Those bytes, for the blocks that have others too.
    mixed: BTreeMap<u32, u64>,
}

/// Splits a range of bits into words of 64: the index of each, and its bits in the range.
#[inline]
fn words(Range { start, end }: Range<u32>) -> impl Iterator<Item = (u32, u64)> {
    (start / 64..if start < end { end.div_ceil(64) } else { 0 }).map(move |word| {
        let (low, high) = (start.saturating_sub(word * 64), (end - word * 64).min(64));
        (word, !0 << low & !0 >> (64 - high))
    })
}

impl Unwritten {
    /// Whether any buffer is watched.
    pub fn is_kept(&self) -> bool {
        !self.blocks.is_empty()
    }

    /// Whether a block that these bytes touch has an unwritten byte.
    #[inline]
    pub fn is_near(&self, bytes: Range<u32>) -> bool {
        let Some(last) = bytes.end.min(L1_BYTES).checked_sub(1) else { return false };
        let [first, last] = [bytes.start / BLOCK, last / BLOCK];
        let (low, high) = (!0 << (first % 64), !0 >> (63 - last % 64));
        match self.blocks.get(first as usize / 64..last as usize / 64 + 1) {
            Some([only]) => only & low & high != 0,
            Some([start, between @ .., end]) => {
                between.iter().fold(start & low | end & high, |all, word| all | word) != 0
            }
            _ => false,
        }
    }

    fn of_block(&self, block: u32) -> u64 {
        match self.blocks.get(block as usize / 64) {
            Some(word) if word >> (block % 64) & 1 != 0 => *self.mixed.get(&block).unwrap_or(&!0),
            _ => 0,
        }
    }

    pub fn any(&self, bytes: Range<u32>) -> bool {
        self.is_near(bytes.clone()) && words(bytes).any(|(at, bits)| self.of_block(at) & bits != 0)
    }

    pub fn all(&self, bytes: Range<u32>) -> bool {
        !bytes.is_empty() && words(bytes).all(|(block, bits)| self.of_block(block) & bits == bits)
    }

    #[inline]
    pub fn write(&mut self, bytes: Range<u32>) {
        if self.is_near(bytes.clone()) {
            self.set(bytes, 0);
        }
    }

    /// These bytes hold nothing of use.
    pub fn add(&mut self, bytes: Range<u32>) {
        self.blocks.resize(L1_BYTES.div_ceil(BLOCK * 64) as usize, 0);
        self.set(bytes, !0);
    }

    /// `value` is all zeros or all ones.
    #[inline(never)]
    fn set(&mut self, Range { start, end }: Range<u32>, value: u64) {
        let first = start.next_multiple_of(BLOCK).min(end);
        let last = (end - end % BLOCK).max(first);
        for (block, bits) in words(start..first).chain(words(last..end)) {
            let bytes = self.of_block(block) & !bits | value & bits;
            self.set_blocks(block..block + 1, if bytes == 0 { 0 } else { !0 });
            if bytes != 0 && bytes != !0 {
                self.mixed.insert(block, bytes);
            }
        }
        self.set_blocks(first / BLOCK..last / BLOCK, value);
    }

    fn set_blocks(&mut self, blocks: Range<u32>, value: u64) {
        while let Some((&block, _)) = self.mixed.range(blocks.clone()).next() {
            self.mixed.remove(&block);
        }
        for (word, bits) in words(blocks) {
            let word = &mut self.blocks[word as usize];
            *word = *word & !bits | value & bits;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_flag_for_each_byte() {
        let (mut set, mut flags, mut seed) = (Unwritten::default(), vec![false; 20_000], 1_u64);
        let mut range = |longest: u64| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let start = ((seed >> 20) % 10_000) as u32;
            start..start + 1 + ((seed >> 40) % longest) as u32
        };
        for step in 0..3000 {
            let (changed, adds) = (range([8, 200, 9000][step % 3]), step % 2 == 0);
            flags[changed.start as usize..changed.end as usize].fill(adds);
            if adds {
                set.add(changed)
            } else {
                set.write(changed)
            }
            for asked in [range(4), range(300)] {
                let part = &flags[asked.start as usize..asked.end as usize];
                assert_eq!(set.any(asked.clone()), part.contains(&true));
                assert_eq!(set.all(asked), !part.contains(&false));
            }
        }
    }
}
