//! Copying past the caches.
//!
//! An ordinary store first reads its line from memory. For a tensor too large to stay in the cache
//! that read is wasted, and is a third of a memory-bound op's traffic.

use std::{
    arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128},
    ops::Range,
};

/// A cache line.
#[repr(align(64))]
struct Line([__m128i; 4]);

/// Writes to some memory, in order. Stores past the caches keep no order by themselves, so it fences
/// before a write that may meet one of them, and when it is dropped.
#[derive(Debug)]
pub struct Bypass<'a> {
    memory: &'a mut [u8],
    /// The latest writes that have had no fence yet.
    unfenced: Vec<Range<usize>>,
}

/// A fence costs as much as a short write, and so does searching a longer list.
const MOST_UNFENCED: usize = 32;

impl<'a> Bypass<'a> {
    pub fn new(memory: &'a mut [u8]) -> Self {
        Self { memory, unfenced: Vec::new() }
    }

    pub fn write(&mut self, at: usize, from: &[u8], past_caches: bool) {
        let range = at..at + from.len();
        let meets = |other: &Range<usize>| other.start < range.end && range.start < other.end;
        if self.unfenced.len() == MOST_UNFENCED || self.unfenced.iter().any(meets) {
            self.fence();
        }
        if past_caches {
            stream(&mut self.memory[range.clone()], from);
            self.unfenced.push(range);
        } else {
            self.memory[range].copy_from_slice(from);
        }
    }

    fn fence(&mut self) {
        // SAFETY: every x86-64 processor has SSE.
        unsafe { _mm_sfence() };
        self.unfenced.clear();
    }
}

impl Drop for Bypass<'_> {
    fn drop(&mut self) {
        self.fence();
    }
}

fn stream(to: &mut [u8], from: &[u8]) {
    // SAFETY: any bytes are a valid `Line`.
    let (head, lines, tail) = unsafe { to.align_to_mut::<Line>() };
    let (first, rest) = from.split_at(head.len());
    let (middle, last) = rest.split_at(size_of_val(lines));
    head.copy_from_slice(first);
    tail.copy_from_slice(last);
    for (line, from) in lines.iter_mut().zip(middle.as_chunks::<64>().0) {
        for (to, from) in line.0.iter_mut().zip(from.as_chunks::<16>().0) {
            // SAFETY: both are 16 bytes, `to` is aligned, and `Bypass` fences before any other access.
            unsafe { _mm_stream_si128(to, _mm_loadu_si128(from.as_ptr().cast())) };
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_copies_just_its_range_at_any_alignment() {
        let from: Vec<u8> = (1..=255).cycle().take(400).collect();
        for (start, length) in (0..70).flat_map(|start| [0, 5, 64, 333].map(|n| (start, n))) {
            let (mut found, mut expected) = ([0; 512], [0; 512]);
            super::Bypass::new(&mut found).write(start, &from[3..][..length], true);
            expected[start..][..length].copy_from_slice(&from[3..][..length]);
            assert_eq!(found, expected);
        }
    }
}
