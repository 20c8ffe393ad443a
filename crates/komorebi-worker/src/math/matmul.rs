//! Blocks of tile products: what is unpacked when, and which kernel multiplies.
//!
//! The left operand is in SrcB and the right one in SrcA.

use komorebi_tile::{Fidelity, Format, TILE};

use super::bits::{HIGH_A, HIGH_B, low_part, matrix_store, multiplied};
use super::{Isa, MAX_BLOCK_TILES, Mode, Page, Sources, Tile, Unit, exact, unpack};

/// Pages that a product asks the caches for while it computes. They are only hints.
#[derive(Clone, Copy)]
pub struct Ahead {
    /// Their addresses.
    pub pages: [usize; 3],
    /// The size of the largest.
    pub bytes: usize,
}

pub fn block(
    unit: &mut Unit,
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
    let (isa, Sources { first, second }) = (unit.isa, &mut *unit.sources);
    let (right_mask, left_mask) = multiplied(mode.fidelity);
    let mut unpacked = [false; MAX_BLOCK_TILES];

    for (r, &left_page) in left.iter().enumerate() {
        unpack::rows(isa, mode, left_page, left_mask, first);
        let rows = &first.rows()[..left_page.rows as usize];
        for (c, &right_page) in right.iter().enumerate() {
            let dst = &mut dst[r * right.len() + c];
            let floats = left_page.format.is_float() || right_page.format.is_float();
            // Block float on the left, and Bfp4 on the right, has no bits for the last phase.
            let lacks_low_product = mode.fidelity == Fidelity::HiFi3
                && !matches!(left_page.format, Format::Bfp8 | Format::Bfp4)
                && right_page.format != Format::Bfp4;

            #[cfg(target_arch = "x86_64")]
            if let Some(avx2) = isa.avx2
                && !(mode.exact || transpose || lacks_low_product)
            {
                let mask = right_mask & unpack::source_bits(mode, right_page.format);
                let next = right.get(c + 1).map_or(start(&right_page) + size(&right_page), start);
                if avx2.stream(rows, (right_page, mask), mode.fp32_registers, next, dst) {
                    continue;
                }
            }
            if !std::mem::replace(&mut unpacked[c], true) {
                unpack::whole(isa, mode, right_page, right_mask, &mut second[c]);
                if transpose {
                    unpack::transpose(isa, &mut second[c]);
                }
            }
            let ahead = ahead(left, right, r, c, &second[c]);
            if !floats {
                integer_product(rows, &second[c], dst);
            } else if mode.exact {
                exact::product(isa, mode, rows, &second[c], dst);
            } else if lacks_low_product {
                product(isa, rows, &second[c], true, ahead, dst);
                remove_low_product(isa, rows, &second[c], mode.fp32_registers, ahead, dst);
            } else {
                product(isa, rows, &second[c], mode.fp32_registers, ahead, dst);
            }
        }
    }
}

fn start(page: &Page) -> usize {
    page.bytes.as_ptr().addr()
}

fn size(page: &Page) -> usize {
    page.format.short_tile_bytes(page.rows) as usize
}

/// What to fetch during the product of `left[r]` and `right[c]`: the page that this call unpacks
/// next, and where the next k step's pages are if the kernel lays its blocks out as usual.
fn ahead(left: &[Page], right: &[Page], r: usize, c: usize, cached: &Tile) -> Ahead {
    let nothing = cached.0.as_ptr().addr();
    let next = if r == 0 && c + 1 < right.len() { right.get(c + 1) } else { left.get(r + 1) };
    // Left pages that touch are one k step; otherwise the next step's page follows each.
    let left_touch = left.len() > 1 && start(&left[1]) == start(&left[0]) + size(&left[0]);
    let next_left = start(&left[r]) + size(&left[r]) * if left_touch { left.len() } else { 1 };
    let next_right = start(&right[c]) + size(&right[c]) * right.len();
    let pages = [
        next.map_or(nothing, start),
        if c == 0 { next_left } else { nothing },
        if r + 1 == left.len() { next_right } else { nothing },
    ];
    Ahead { pages, bytes: size(&left[r]).max(size(&right[c])) }
}

/// `dst += left x right` in fast mode: one chain of fused multiply-adds for each element.
fn product(
    isa: Isa,
    left: &[[f32; TILE]],
    right: &Tile,
    fp32_registers: bool,
    ahead: Ahead,
    dst: &mut Tile,
) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = isa.avx2 {
        return avx2.product(left, right, fp32_registers, ahead, dst);
    }
    for (left, dst) in left.iter().zip(dst.rows_mut()) {
        for (a, right) in left.iter().zip(right.rows()) {
            for (sum, b) in dst.iter_mut().zip(right) {
                *sum = a.mul_add(*b, *sum);
            }
        }
        dst.iter_mut().for_each(|sum| *sum = matrix_store(*sum, fp32_registers));
    }
}

/// Takes the fourth phase out of a full product.
#[inline(never)]
fn remove_low_product(
    isa: Isa,
    left: &[[f32; TILE]],
    right: &Tile,
    fp32_registers: bool,
    ahead: Ahead,
    dst: &mut Tile,
) {
    let (mut low_left, mut low_right) = (Tile::ZERO, Tile::ZERO);
    isa.run(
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
    product(isa, &low_left.rows()[..left.len()], &low_right, fp32_registers, ahead, dst);
}

fn integer_product(left: &[[f32; TILE]], right: &Tile, dst: &mut Tile) {
    for (left, dst) in left.iter().zip(dst.rows_mut()) {
        for (a, right) in left.iter().zip(right.rows()) {
            for (sum, b) in dst.iter_mut().zip(right) {
                let product = a.to_bits().wrapping_mul(b.to_bits());
                *sum = f32::from_bits(sum.to_bits().wrapping_add(product));
            }
        }
    }
}
