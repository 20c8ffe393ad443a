//! The warning that f32 inputs lose bits on their way into the matrix unit.

use komorebi_tile::Format;

use super::Breach;
use crate::{
    machine::{COMPUTE, Call},
    protocol::Code,
};

/// Only a buffer's first few tiles are looked at.
pub const SAMPLES: u32 = 4;

impl Call<'_, '_> {
    /// Compute unpacks the page that is `tile` from a buffer's front.
    #[cold]
    pub(super) fn check_narrowing(&mut self, cb: u32, tile: u32) {
        let buffer = self.core.buffer(cb);
        buffer.usage.sampled += 1;
        let (spec, page) = (&buffer.spec, buffer.front.saturating_add(tile));
        let input = buffer.usage.filler() != Some(COMPUTE) && page < spec.pages;
        if spec.format != Format::F32 || spec.unpack_to_registers || !input {
            return;
        }
        let (address, bytes) = (buffer.address(page), spec.page_bytes);
        let (name, kept) = match self.core.compute.mode.fp32_registers {
            true => ("tf32", 11),
            false => ("bf16", 8),
        };
        let words = self.core.l1.read(address, bytes, &self.world.dram).as_chunks().0;
        if words.iter().any(|&word| u32::from_le_bytes(word) << (8 + kept) != 0) {
            self.warn(Code::NarrowedInput, || {
                Breach::new(
                    format!("narrows the f32 values of buffer {cb} to {name}"),
                    format!("this keeps {kept} of their 24 bits"),
                    "for all 24, give the buffer `unpack_to_registers`, take its tiles with \
                     copy_tile, and compute on the vector unit",
                )
            });
        }
    }
}
