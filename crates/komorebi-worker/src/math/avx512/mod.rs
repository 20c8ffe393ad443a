//! The kernels written for AVX-512 with BF16 and VBMI. The other entries are those of AVX2.
#![allow(unsafe_code)]

mod memory;
mod pairs;
mod products;

use super::{avx2, kernels::Kernels};

/// The table of AVX2, with the entries that AVX-512 does better.
#[target_feature(enable = "avx512bf16,avx512vbmi")]
pub fn kernels() -> Kernels {
    Kernels {
        product: |left, right, wide, ahead, dst| products::product(left, right, wide, ahead, dst),
        block: |block, scratch, dst| products::block(block, scratch, dst),
        ..avx2::kernels()
    }
}
