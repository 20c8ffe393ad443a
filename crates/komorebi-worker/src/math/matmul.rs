//! Blocks of tile products: what is unpacked when, and which kernel multiplies.
//!
//! The left operand is in SrcB and the right one in SrcA.

use komorebi_tile::{Fidelity, Format};

use super::bits::{BF16, HIGH_A, HIGH_B, low_part, multiplied};
use super::kernels::{Ahead, Block, Kernels, Pair, Sources};
use super::{MAX_BLOCK_TILES, Mode, Page, Tile, Unit, exact, unpack, values::Row};

impl Unit {
    /// Hints for [`matmul`](Self::matmul): for each of its operands, the address of the page that will
    /// take its place in the call after. Left operands count first.
    #[inline]
    pub fn expected(&mut self) -> &mut [usize] {
        &mut self.expected
    }

    /// One k step of `matmul_block`: `dst[r * right.len() + c] += left[r] x right[c]`.
    ///
    /// `transpose` transposes each right tile. A short left tile changes only its rows.
    ///
    /// # Panics
    /// If the block has more tiles than `dst` or than [`MAX_BLOCK_TILES`].
    pub fn matmul(
        &mut self,
        mode: Mode,
        left: &[Page],
        right: &[Page],
        transpose: bool,
        dst: &mut [Tile],
    ) {
        let tiles = left.len() * right.len();
        assert!(
            tiles <= dst.len().min(MAX_BLOCK_TILES),
            "a block of {tiles} tiles does not fit in DST"
        );
        let (right_mask, left_mask) = multiplied(mode.fidelity);
        // A bit for each register that is done.
        let mut done = 0;
        if !(mode.exact || mode.fidelity == Fidelity::HiFi3) {
            let (masks, wide) = ([left_mask, right_mask], mode.fp32_registers);
            let block = Block { left, right, next: &self.expected, transpose, masks, wide };
            done = (self.kernels.block)(&block, &mut self.sources, dst);
        }
        if done != (1 << tiles) - 1 {
            self.tile_by_tile(mode, [left, right], transpose, done, dst);
        }
    }

    /// The products of a block whose registers have no bit in `done`.
    #[inline(never)]
    fn tile_by_tile(
        &mut self,
        mode: Mode,
        [left, right]: [&[Page]; 2],
        transpose: bool,
        done: u32,
        dst: &mut [Tile],
    ) {
        let (kernels, Sources { first, second }) = (&self.kernels, &mut *self.sources);
        let (next_left, next_right) = self.expected.split_at(left.len().min(MAX_BLOCK_TILES));
        let (right_mask, left_mask) = multiplied(mode.fidelity);
        let mut unpacked = [false; MAX_BLOCK_TILES];
        let nothing = first.0.as_ptr().addr();

        for (r, left_page) in left.iter().enumerate() {
            unpack::rows(kernels, mode, *left_page, left_mask, first);
            let rows = &first.rows()[..left_page.rows as usize];
            // A bit for each column that is done.
            let mut done = done >> (r * right.len()) & ((1 << right.len()) - 1);
            if let [row] = rows
                && done == 0
                && !(mode.exact || transpose || mode.fidelity == Fidelity::HiFi3)
            {
                // Each half of the block is one stream of pages.
                let half = right.len() / 2;
                let (low, high) = dst[r * right.len()..].split_at_mut(half);
                for (c, (low, high)) in low.iter_mut().zip(high).enumerate() {
                    let next = [0, half].map(|first| match c + 1 < half {
                        true => start(&right[first + c + 1]),
                        false => next_right[first],
                    });
                    let pair = &Pair { pages: [&right[c], &right[half + c]], next };
                    let dst = [&mut low.rows_mut()[0], &mut high.rows_mut()[0]];
                    if (kernels.one_row)(row, pair, right_mask & BF16, mode.fp32_registers, dst) {
                        done |= 1 << c | 1 << (half + c);
                    }
                }
            }
            if done.count_ones() as usize == right.len() {
                continue;
            }
            for (c, &right_page) in right.iter().enumerate().filter(|(c, _)| done >> c & 1 == 0) {
                let dst = &mut dst[r * right.len() + c];
                // Block float on the left, and Bfp4 on the right, has no bits for the last phase.
                let lacks_low_product = mode.fidelity == Fidelity::HiFi3
                    && !matches!(left_page.format, Format::Bfp8 | Format::Bfp4)
                    && right_page.format != Format::Bfp4;

                if rows.len() <= kernels.max_stream_rows
                    && !(mode.exact || transpose || lacks_low_product)
                {
                    let mask = right_mask & unpack::source_bits(mode, right_page.format);
                    let next = right.get(c + 1).map_or(next_right[0], start);
                    if (kernels.stream)(rows, right_page, mask, mode.fp32_registers, next, dst) {
                        continue;
                    }
                }
                // The page that this call unpacks next, and this row's and column's for the next call.
                let next =
                    if r == 0 && c + 1 < right.len() { right.get(c + 1) } else { left.get(r + 1) };
                let pages = [
                    next.map_or(next_right[0], start),
                    if c == 0 { next_left[r] } else { nothing },
                    if r > 0 && r + 1 == left.len() { next_right[c] } else { nothing },
                ];
                let ahead =
                    Ahead { pages, bytes: left_page.bytes.len().max(right_page.bytes.len()) };
                if !std::mem::replace(&mut unpacked[c], true) {
                    let right = (right_page, &mut second[c]);
                    if !(mode.exact || transpose || lacks_low_product)
                        && right_mask & BF16 == BF16
                        && (kernels.unpacking_product)(rows, right, mode.fp32_registers, ahead, dst)
                    {
                        continue;
                    }
                    unpack::whole(kernels, mode, right_page, right_mask, &mut second[c]);
                    if transpose {
                        (kernels.transpose)(&mut second[c]);
                    }
                }
                if !(left_page.format.is_float() || right_page.format.is_float()) {
                    integer_product(rows, &second[c], dst);
                } else if mode.exact {
                    exact::product(kernels.isa, mode, rows, &second[c], dst);
                } else if lacks_low_product {
                    (kernels.product)(rows, &second[c], true, ahead, dst);
                    remove_low_product(kernels, rows, &second[c], mode.fp32_registers, ahead, dst);
                } else {
                    (kernels.product)(rows, &second[c], mode.fp32_registers, ahead, dst);
                }
            }
        }
    }
}

fn start(page: &Page) -> usize {
    page.bytes.as_ptr().addr()
}

/// Takes the fourth phase out of a full product.
#[inline(never)]
fn remove_low_product(
    kernels: &Kernels,
    left: &[Row],
    right: &Tile,
    fp32_registers: bool,
    ahead: Ahead,
    dst: &mut Tile,
) {
    let (mut low_left, mut low_right) = (Tile::ZERO, Tile::ZERO);
    kernels.isa.run(
        #[inline(always)]
        || {
            for (low, &value) in low_left.0.iter_mut().zip(left.as_flattened()) {
                *low = -low_part(value, HIGH_B);
            }
            for (low, &value) in low_right.0.iter_mut().zip(&right.0) {
                *low = low_part(value, HIGH_A);
            }
        },
    );
    (kernels.product)(&low_left.rows()[..left.len()], &low_right, fp32_registers, ahead, dst);
}

#[inline(never)]
fn integer_product(left: &[Row], right: &Tile, dst: &mut Tile) {
    for (left, dst) in left.iter().zip(dst.rows_mut()) {
        for (a, right) in left.iter().zip(right.rows()) {
            for (sum, b) in dst.iter_mut().zip(right) {
                let product = a.to_bits().wrapping_mul(b.to_bits());
                *sum = f32::from_bits(sum.to_bits().wrapping_add(product));
            }
        }
    }
}
