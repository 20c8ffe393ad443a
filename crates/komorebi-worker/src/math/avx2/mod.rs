//! The kernels written for AVX2 and FMA.
//!
//! One micro-kernel keeps a few rows of a register in vector registers and runs down the 32 rows of
//! a right operand. That operand is either unpacked already, or widened on the way from its page.
//! Each element sums in the order of k, as the plain loops do, so the bits are the same.
#![allow(unsafe_code)]

mod bf16;
mod kernel;
mod lanes;
mod memory;
mod one_row;
mod operand;
mod unpack;

use super::kernels::{Kernels, PORTABLE};

pub use lanes::on_lanes;
pub use memory::{prefetch, prefetch_once};

/// The portable table, with the entries that AVX2 does better. They are closures because those
/// inherit this function's features, and so are safe to call.
#[target_feature(enable = "avx2,fma")]
pub fn kernels() -> Kernels {
    Kernels {
        unpack: |page, mask, out| unpack::unpack(page, mask, out),
        transpose: |tile| unpack::transpose(tile),
        product: |left, right, wide, ahead, dst| kernel::product(left, right, wide, ahead, dst),
        stream: |left, right, mask, wide, next, dst| {
            kernel::stream(left, right, mask, wide, next, dst)
        },
        max_stream_rows: 8,
        unpacking_product: |left, right, wide, ahead, dst| {
            kernel::unpacking_product(left, right, wide, ahead, dst)
        },
        one_row: |left, pair, mask, wide, dst| one_row::one_row(left, pair, mask, wide, dst),
        binary: |how, pages, dst| bf16::binary(how, pages, dst),
        pool_rows: |how, page, results| bf16::pool_rows(how, page, results),
        pack_bf16: |tile, out| bf16::pack(tile, out),
        ..PORTABLE
    }
}
