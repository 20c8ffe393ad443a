//! The program for a Tensix's matrix unit. `device-kernels/ops/matmul/handlers.h` explains it.

use komorebi_tile::TILE;

use super::problem::{Blocking, Movers, Problem};
use crate::{
    Buffer, Format, ProgramBuilder,
    ops::{formats::element_bits, skeleton},
};

/// Registers of 32 bits, when the packer works on one half while math has the other.
const HALF_OF_THE_REGISTERS: usize = 4;

impl Problem {
    fn addend(&self) -> Format {
        if self.bias { Format::F32 } else { self.output }
    }

    pub fn steps(&self, blocking: &Blocking) -> usize {
        self.tiles()[1].div_ceil(blocking.split).div_ceil(blocking.step)
    }

    /// Whether a panel's sums never leave the registers before they are complete.
    pub fn holds(&self, blocking: &Blocking) -> bool {
        self.steps(blocking) <= 1 || (self.panel(blocking) == blocking.block && !self.transposes[0])
    }

    /// Whether the sums are packed straight to C, with no scaling and no addend.
    pub fn is_direct(&self, blocking: &Blocking) -> bool {
        let plain = (self.alpha, self.beta, blocking.split) == (1.0, 0.0, 1);
        plain && self.holds(blocking) && self.steps(blocking) > 0
    }

    /// The index, pages, format and tile height of each buffer that `handlers.h` names and this
    /// uses.
    fn buffers(&self, blocking: &Blocking) -> Vec<(u32, usize, Format, u32)> {
        let ([rows, columns], height) = (self.panel(blocking), self.height());
        let (step, block) = (blocking.step, blocking.block[0] * blocking.block[1]);
        let (left_items, writers_items) = match blocking.movers.period() {
            Some(period) if blocking.movers == Movers::BothByTile => (2 * period, 2),
            period => (2, usize::from(period.is_some())),
        };
        let left_items = if blocking.keeps_left { self.steps(blocking) } else { left_items };
        let when = |used: bool, pages| if used { pages } else { 0 };
        // Block float would be rounded again if it were packed with its tiles transposed.
        let transposed = if self.left == Format::F32 { Format::F32 } else { Format::Bf16 };
        let all = [
            (0, left_items * rows * step, self.left, height),
            (1, 2 * step * columns, self.right, 32),
            (2, writers_items * step * columns, self.right, 32),
            (3, when(self.beta != 0.0, 2 * block), self.addend(), height),
            (4, (blocking.split - 1) * rows * columns, Format::F32, height),
            (16, 2 * block, self.output, height),
            (24, when(!self.is_direct(blocking), rows * columns), Format::F32, height),
            (25, when(self.transposes[0], rows * step), transposed, height),
        ];
        all.into_iter().filter(|buffer| buffer.1 > 0).collect()
    }

    /// What its buffers take of each core's L1.
    pub fn l1_bytes(&self, blocking: &Blocking) -> usize {
        let bytes = |(_, pages, format, height): (u32, usize, Format, u32)| {
            pages.saturating_mul(format.short_tile_bytes(height) as usize)
        };
        self.buffers(blocking).into_iter().map(bytes).fold(0, usize::saturating_add)
    }

    /// The program's arguments, in the order of `ProgramArgs` in `handlers.h`.
    fn program_args(&self, blocking: &Blocking, cores: usize, grid_columns: usize) -> Vec<usize> {
        let [m, k, n] = self.tiles();
        let last = |length: usize| (length + TILE - 1) % TILE + 1;
        // In block float, padding would share its exponents with real columns.
        let last_n = if self.output.element_bytes().is_none() { last(self.n) } else { TILE };
        let matrices = if m == 0 || n == 0 { 0 } else { self.count() };
        let mut words = vec![matrices, m, k, n, last(self.k), last_n, self.height() as usize];
        words.extend(self.transposes.map(usize::from));
        words.extend([self.strip.unwrap_or(0), (self.beta != 0.0).into(), self.bias.into()]);
        let short = self.height();
        for (format, height) in
            [(self.left, short), (self.right, 32), (self.addend(), short), (self.output, short)]
        {
            words.extend([format.short_tile_bytes(height) as usize, element_bits(format)]);
        }
        words.push(cores);
        words.extend([blocking.panels, self.panel(blocking), blocking.block].as_flattened());
        words.extend([blocking.step, blocking.split]);
        words.extend(blocking.lattice.unwrap_or_default());
        words.extend([grid_columns, blocking.keeps_left.into()]);
        let movers = blocking.movers;
        words.extend([(movers != Movers::Reader).into(), movers.period().unwrap_or(0)]);
        words.push((movers == Movers::BothByTile).into());
        words.extend([self.holds(blocking), self.is_direct(blocking)].map(usize::from));
        words
    }

    pub fn tensix_program(
        &self,
        blocking: &Blocking,
        cores: usize,
        columns: usize,
    ) -> ProgramBuilder {
        let words = self.program_args(blocking, cores, columns);
        let mut program = skeleton::program(self.name, skeleton::kernels("matmul"), &words)
            .fidelity(self.fidelity.unwrap_or_default())
            .fp32_accumulate(true)
            .full_sync(blocking.block[0] * blocking.block[1] > HALF_OF_THE_REGISTERS);
        for (index, pages, format, height) in self.buffers(blocking) {
            let buffer = Buffer::tiles(index, pages, format).tile_rows(height);
            let whole = format == Format::F32 && [3, 4, 24].contains(&index);
            program = program.buffer(if whole { buffer.unpack_to_registers() } else { buffer });
        }
        let semaphores = blocking.lattice.map_or(0, |_| 4);
        (0..semaphores).fold(program, |program, _| program.semaphore(0))
    }
}
