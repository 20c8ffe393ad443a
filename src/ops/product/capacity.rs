//! What a product's program has room for. With its formats and settings, that is all that a program
//! is: it runs any shape that is cut up finely enough.

/// One variant for each family of kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capacity {
    Tensix(Items),
    Vectors(Blocks),
    Gpu(Ring),
}

/// The buffers of `device-kernels/ops/matmul`. Sizes are in tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Items {
    pub left: usize,
    pub right: usize,
    pub block: usize,
    /// 0 if sums go straight to C.
    pub panel: usize,
    pub left_items: usize,
    /// The items of B that the writer can read ahead.
    pub writer_items: usize,
    /// The other ranks whose sums a leader can take.
    pub slots: usize,
    pub adds: bool,
    /// A buffer keeps its producer, so this cannot differ between commands.
    pub writer_reads_left: bool,
    pub full_sync: bool,
}

/// Registers of 32 bits, when the packer works on one half while math has the other.
pub const HALF_OF_THE_REGISTERS: usize = 4;

impl Items {
    /// Whether a program with these buffers can run a blocking that needs those.
    pub fn cover(&self, needed: &Self) -> bool {
        let sizes = |it: &Self| {
            let Self { left, right, block, panel, left_items, writer_items, slots, .. } = *it;
            [left, right, block, panel, left_items, writer_items, slots, it.adds.into()]
        };
        sizes(self).into_iter().zip(sizes(needed)).all(|(ours, theirs)| ours >= theirs)
            && self.writer_reads_left == needed.writer_reads_left
            && (self.full_sync || needed.block <= HALF_OF_THE_REGISTERS)
    }
}

/// The buffers of `device-kernels/ops/gemm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocks {
    /// The rows and columns of tiles.
    pub panel: [usize; 2],
    /// Tiles along k.
    pub step: usize,
    /// The steps that the buffers of A and B hold.
    pub depth: usize,
    /// The columns of a transposed B that can be rearranged, in elements.
    pub transposed_columns: usize,
    pub adds: bool,
}

/// The ring of `device-kernels/ops/cuda-gemv` or `cuda-matmul`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ring {
    pub is_gemv: bool,
    pub block: [usize; 2],
    pub step: usize,
    pub stages: usize,
    /// The other ranks whose sums a leader can take.
    pub slots: usize,
}
