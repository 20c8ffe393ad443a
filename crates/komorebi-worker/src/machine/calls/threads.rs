//! What compute's three processors share besides the registers: the vector unit and semaphores.

use std::mem;

use komorebi_faults::ComputeProcessor::{Math, Pack, Unpack};

use crate::machine::{
    call::{Call, Step},
    timing,
};

/// A semaphore has four bits.
const MAX_COUNT: u8 = 15;

impl Call<'_, '_> {
    /// The kernel enters `UNPACK`, `MATH` or `PACK`, numbered from 1, or with 0 leaves the last.
    /// Returns the number of the one that it was in.
    pub fn run_alone(&mut self, processor: u32) -> Step<u32> {
        self.me().spin.polls = self.polls;
        let alone = [None, Some(Unpack), Some(Math), Some(Pack)][processor as usize % 4];
        Ok(mem::replace(&mut self.core.compute.alone, alone).map_or(0, |outer| outer as u32 + 1))
    }

    /// Until `vector_to_math`, the vector unit works on the packer's registers and in its time.
    /// Unless `surely`, it does so only if the packer holds registers and math holds none.
    pub fn vector_to_packer(&mut self, surely: bool) -> Step {
        if !surely && (self.core.compute.acquired || !self.core.packer.waited) {
            return Ok(());
        }
        self.await_packer()?;
        self.expect_waited()?;
        let (compute, packer) = (&mut self.core.compute, &mut self.core.packer);
        if compute.lent.is_none() {
            let half = mem::replace(&mut compute.half, packer.half);
            compute.lent = Some((half, mem::replace(&mut compute.acquired, true)));
            mem::swap(&mut compute.math_clock, &mut packer.clock);
        }
        Ok(())
    }

    pub fn vector_to_math(&mut self) -> Step {
        let (compute, packer) = (&mut self.core.compute, &mut self.core.packer);
        if let Some(own) = compute.lent.take() {
            (compute.half, compute.acquired) = own;
            mem::swap(&mut compute.math_clock, &mut packer.clock);
        }
        Ok(())
    }

    /// Gives a semaphore's count, after the action that `komorebi/api/compute.h` numbers so.
    pub fn thread_semaphore(&mut self, action: u32, index: u32, value: u32) -> Step<u32> {
        // The three run in the kernel's order, so only the packer can be behind with its post.
        if action == 3 {
            self.await_packer()?;
            let posted = self.clock().max(self.core.packer.clock);
            self.me().clock = posted + timing::REGISTER_CALL;
        }
        let count = &mut self.core.compute.semaphores[index as usize % 8];
        *count = match action {
            0 => value as u8 & MAX_COUNT,
            1 => MAX_COUNT.min(*count + 1),
            2 => count.saturating_sub(1),
            _ => *count,
        };
        Ok((*count).into())
    }
}
