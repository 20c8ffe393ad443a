//! A compute kernel must hold its registers, and use each for what it holds.

use komorebi_faults::{ComputeFault, ComputeProcessor, RegisterCall};

use crate::machine::{
    call::{Call, Step},
    state::COMPUTE,
};

impl Call<'_, '_> {
    pub fn check_registers(&mut self, first: u32, used: u64) -> Step {
        let compute = &self.core.compute;
        let (end, registers) = (u64::from(first) + used, compute.capacity() as u64);
        if end <= registers {
            return Ok(());
        }
        let (register, fp32, full_sync) = (end - 1, compute.mode.fp32_registers, compute.full_sync);
        Err(self.fail(ComputeFault::RegisterIndex { register, registers, fp32, full_sync }))
    }

    /// The vector unit reads these registers. A release only marks them as cleared, and a card's
    /// vector unit has been seen to find their old values.
    pub fn check_read(&mut self, first: u32, count: u32) -> Step {
        self.check_registers(first, count.into())?;
        let unwritten = (first..first + count).find(|&index| !self.core.compute.is_written(index));
        unwritten
            .map_or(Ok(()), |register| self.report(ComputeFault::RegisterUnwritten { register }))
    }

    #[inline]
    pub fn expect_acquired(&mut self) -> Step {
        if self.core.compute.acquired {
            return Ok(());
        }
        self.report(ComputeFault::RegisterOrder { missing: RegisterCall::Acquire })
    }

    #[inline]
    pub fn expect_waited(&mut self) -> Step {
        if self.core.packer.waited {
            return Ok(());
        }
        self.report(ComputeFault::RegisterOrder { missing: RegisterCall::Wait })
    }

    /// On a card, this call does its work on one processor, or with none on several.
    #[inline(always)]
    pub fn expect_processor(&mut self, needed: Option<ComputeProcessor>) -> Step {
        match self.core.compute.alone {
            Some(alone) if self.kernel == COMPUTE && Some(alone) != needed => {
                self.report(ComputeFault::WrongProcessor { alone, needed })
            }
            _ => Ok(()),
        }
    }

    /// The vector unit takes a register's bits for `floats`, or else for integers.
    #[inline]
    pub fn check_type(&mut self, register: u32, floats: bool) -> Step {
        let half = &self.core.compute.halves[self.core.compute.half];
        if (if floats { half.integers } else { half.floats }) >> register & 1 == 0 {
            return Ok(());
        }
        self.report(ComputeFault::WrongOperandType { register, floats })
    }

    /// The packer, which converts no integers to floats or back, writes a register to a buffer.
    #[inline]
    pub fn check_packed(&mut self, register: u32, cb: u32) -> Step {
        let format = self.core.buffer(cb).spec.format;
        let half = &self.core.compute.halves[self.core.packer.turn];
        let others = if format.is_float() { half.integers } else { half.floats };
        if half.written >> register & 1 == 0 {
            self.core.packer.blank_pack = Some((register, self.site()));
        }
        self.core.packer.packed |= 1 << register;
        if others >> register & 1 == 0 {
            return Ok(());
        }
        self.report(ComputeFault::WrongPackedType { register, cb, format })
    }

    /// The packer gives the registers back. Packing an unwritten one is a way to make zeros, but
    /// not if all that math has made is dropped.
    #[inline]
    pub fn check_release(&mut self) -> Step {
        let (packer, compute) = (&mut self.core.packer, &self.core.compute);
        let (written, packed) = (compute.halves[packer.turn].written, packer.packed);
        (packer.turn, packer.packed) = (compute.next_half(packer.turn), 0);
        match packer.blank_pack.take() {
            Some((register, site)) if written != 0 && written & packed == 0 => {
                let written = written.trailing_zeros();
                self.report_at(site, ComputeFault::PackedOtherRegister { register, written })
            }
            _ => Ok(()),
        }
    }
}
