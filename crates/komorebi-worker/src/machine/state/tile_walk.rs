//! Guesses which tiles of a buffer the next `matmul_block` takes, so that they can be prefetched.

/// The first tiles of the calls so far, on one side of the product. They come in runs with a stride.
#[derive(Clone, Copy, Debug, Default)]
pub struct TileWalk {
    last: u32,
    stride: u32,
    /// The first tile of this run, and how far the run before it went.
    start: u32,
    span: u32,
}

impl TileWalk {
    /// Notes that a call takes tiles from `first`, and guesses how far on those of the next one are.
    /// `neighbour` is that distance for the tiles that lie next to these.
    #[inline]
    pub fn step(&mut self, first: u32, neighbour: u32) -> i32 {
        match first.checked_sub(self.last) {
            Some(stride @ 1..) => self.stride = stride,
            _ => (self.span, self.start) = (self.last - self.start, first),
        }
        self.last = first;
        // A run that has left gaps is followed by one that starts in its first gap.
        match first - self.start == self.span && self.stride > neighbour {
            true => neighbour as i32 - self.span as i32,
            false => self.stride.max(neighbour) as i32,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_runs_that_fill_each_others_gaps() {
        let tiles =
            Vec::from_iter((0..4_u32).flat_map(|run| (0..8).map(move |at| 32 * at + 8 * run)));
        let mut walk = TileWalk::default();
        let guesses = tiles.iter().map(|&tile| tile.wrapping_add_signed(walk.step(tile, 8)));
        let wrong = guesses.zip(&tiles[1..]).filter(|&(guess, &next)| guess != next);
        // It knows no stride at first, and no length before the first run has ended.
        assert_eq!(Vec::from_iter(wrong.map(|(_, &next)| next)), [32, 8]);
    }
}
