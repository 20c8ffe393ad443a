//! The kernels written for AVX-512 with BF16 and VBMI. The other entries are those of AVX2.
#![allow(unsafe_code)]

mod decoder;
mod faces;
mod memory;
mod one_row;
mod pairs;
mod products;
mod sums;

use super::{avx2, kernels::Kernels};

/// The table of AVX2, with the entries that AVX-512 does better.
#[target_feature(enable = "avx512bf16,avx512vbmi")]
pub fn kernels() -> Kernels {
    Kernels {
        product: |left, right, wide, ahead, dst| products::product(left, right, wide, ahead, dst),
        block: |block, scratch, dst| products::block(block, scratch, dst),
        binary: |how, pages, dst| faces::binary(how, pages, dst),
        pool_rows: |how, page, results| faces::pool_rows(how, page, results),
        pack_bf16: |tile, out| faces::pack(tile, out),
        ..avx2::kernels()
    }
}
