//! Copying with streaming stores, which bypass the host's caches.
//!
//! An ordinary store first reads its line from memory. For a tensor too large to stay in the cache
//! that read is wasted, and is a third of a memory-bound op's traffic.

use std::ops::Range;

use super::arch;

/// Writes to memory in order. Streaming stores are not ordered by themselves, so it fences before a
/// write that overlaps one, and when it is dropped.
#[derive(Debug)]
pub struct StreamingWriter<'a> {
    memory: &'a mut [u8],
    /// The streaming writes since the last fence.
    unfenced: Vec<Range<usize>>,
}

/// Searching a longer list would cost as much as a fence.
const MAX_UNFENCED: usize = 32;

impl<'a> StreamingWriter<'a> {
    pub fn new(memory: &'a mut [u8]) -> Self {
        Self { memory, unfenced: Vec::new() }
    }

    pub fn write(&mut self, at: usize, from: &[u8], streaming: bool) {
        let range = at..at + from.len();
        let overlaps = |other: &Range<usize>| other.start < range.end && range.start < other.end;
        if self.unfenced.len() == MAX_UNFENCED || self.unfenced.iter().any(overlaps) {
            self.fence();
        }
        if streaming {
            stream(&mut self.memory[range.clone()], from);
            self.unfenced.push(range);
        } else {
            self.memory[range].copy_from_slice(from);
        }
    }

    fn fence(&mut self) {
        arch::store_fence();
        self.unfenced.clear();
    }
}

impl Drop for StreamingWriter<'_> {
    fn drop(&mut self) {
        self.fence();
    }
}

fn stream(to: &mut [u8], from: &[u8]) {
    // SAFETY: any bytes are a valid `CacheLine`.
    let (head, lines, tail) = unsafe { to.align_to_mut::<arch::CacheLine>() };
    let (first, rest) = from.split_at(head.len());
    let (middle, last) = rest.split_at(size_of_val(lines));
    head.copy_from_slice(first);
    tail.copy_from_slice(last);
    for (line, from) in lines.iter_mut().zip(middle.as_chunks::<64>().0) {
        // SAFETY: `StreamingWriter` fences before any other access.
        unsafe { arch::store_streaming(line, from) };
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_copies_just_its_range_at_any_alignment() {
        let from: Vec<u8> = (1..=255).cycle().take(400).collect();
        for (start, length) in (0..70).flat_map(|start| [0, 5, 64, 333].map(|n| (start, n))) {
            let (mut found, mut expected) = ([0; 512], [0; 512]);
            super::StreamingWriter::new(&mut found).write(start, &from[3..][..length], true);
            expected[start..][..length].copy_from_slice(&from[3..][..length]);
            assert_eq!(found, expected);
        }
    }
}
