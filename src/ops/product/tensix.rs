//! The program for a Tensix's matrix unit. `device-kernels/ops/matmul/handlers.h` explains it.

use komorebi_tile::TILE;

use super::{
    capacity::{Capacity, HALF_OF_THE_REGISTERS, Items},
    operands::Operands,
    problem::{Blocking, Movers, Problem},
};
use crate::{
    Buffer, Command, Format, ProgramBuilder,
    ops::{
        formats::element_bits,
        resources::{PerProcessor, Resources},
        skeleton,
    },
};

mod kernel {
    crate::handlers!("device-kernels/ops/matmul/handlers.h");
}

const BANKS: usize = kernel::BANKS as usize;
/// More would take the leader longer to add up than they save.
pub const MAX_RANKS: usize = 16;
/// The items of A that let the writer run two of its steps of B ahead.
const LEFT_ITEMS_AHEAD: usize = 10;
/// A common program keeps at least this much of A, which is a long k of a few tokens.
const KEPT_BYTES: usize = 32 << 10;

/// Up to so many rows, a step costs the emulator as much as its products, and filling a longer one
/// costs no copy. So it has `-long` candidates.
pub const LONG_STEP_ROWS: PerProcessor<u32> = PerProcessor { tensix: 0, host: 2, gpu: 0 };

impl Problem {
    fn addend(&self) -> Format {
        if self.strip.is_some() { Format::F32 } else { self.output }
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

    /// The least that a blocking needs.
    fn needs(&self, blocking: &Blocking) -> Items {
        let ([rows, columns], movers) = (self.panel(blocking), blocking.movers);
        let block = blocking.block[0] * blocking.block[1];
        let (left_items, writer_items) = match movers {
            Movers::BothByTile => (LEFT_ITEMS_AHEAD, 2),
            _ => (2, movers.period().is_some().into()),
        };
        let has_sums = !self.is_direct(blocking) && self.steps(blocking) > 0;
        // Packing one half of the registers beside math pays only where a panel has several blocks.
        // Everywhere else a block that a small shape has cut down runs the same compiled kernel.
        let in_halves = block <= HALF_OF_THE_REGISTERS && rows * columns > block;
        Items {
            left: rows * blocking.step,
            right: blocking.step * columns,
            block,
            panel: if has_sums { rows * columns } else { 0 },
            left_items: if blocking.keeps_left { self.steps(blocking) } else { left_items },
            writer_items,
            slots: blocking.split - 1,
            adds: self.beta != 0.0,
            writer_reads_left: movers != Movers::Reader,
            full_sync: !in_halves,
        }
    }

    /// The same, with the buffers that other shapes and weights may need.
    fn completed(&self, needs: Items) -> Items {
        Items {
            panel: needs.panel.max(needs.block),
            left_items: needs.left_items.max(2),
            adds: needs.adds || self.strip.is_some(),
            ..needs
        }
    }

    /// The same, rounded up to sizes that many shapes have in common.
    fn common(&self, resources: &Resources, needs: Items) -> Items {
        let up = |size: usize, least| if size > least { size.next_power_of_two() } else { least };
        let (one_row, both_read) = (self.tiles()[0] <= 1, needs.writer_items > 0);
        let (left, block) =
            (up(needs.left, if both_read { 8 } else { 16 }), 2 * HALF_OF_THE_REGISTERS);
        let left_items = if both_read { LEFT_ITEMS_AHEAD } else { 2 };
        let kept_items = KEPT_BYTES / (left * self.bytes(self.left));
        // Slots for short tiles are small.
        let ranks = if self.height() <= 8 { MAX_RANKS } else { 1 };
        let long = !both_read && self.height() <= resources.tuning(LONG_STEP_ROWS);
        let step = if long { 16 } else { 8 };
        Items {
            left,
            right: up(needs.right, if one_row { step * block } else { 16 }),
            block,
            panel: up(needs.panel, block),
            left_items: up(needs.left_items, left_items.max(kept_items)),
            writer_items: if both_read { 2 } else { 0 },
            slots: up(needs.slots + 1, ranks) - 1,
            ..self.completed(needs)
        }
    }

    /// The buffers of a blocking's program. They are larger than it needs only where that leaves a
    /// quarter of L1 for sharded tensors and message queues.
    pub fn tensix_capacity(&self, resources: &Resources, blocking: &Blocking) -> Items {
        let needs = self.needs(blocking);
        let choices = [
            (self.common(resources, needs), resources.l1_bytes / 4 * 3),
            (self.completed(needs), resources.l1_bytes),
        ];
        let fitting = choices.into_iter().find(|(items, room)| self.bytes_of(items) <= *room);
        fitting.map_or(needs, |(items, _)| items)
    }

    /// The index, pages, format and tile height of each buffer.
    fn buffers(&self, items: &Items) -> [(u32, usize, Format, u32); 9] {
        let height = self.height();
        let when = |used: bool, pages| if used { pages } else { 0 };
        // Block float would be rounded again if it were packed with its tiles transposed.
        let transposed = if self.left == Format::F32 { Format::F32 } else { Format::Bf16 };
        [
            (kernel::LEFT, items.left_items * items.left, self.left, height),
            (kernel::RIGHT, kernel::RIGHT_ITEMS as usize * items.right, self.right, 32),
            (kernel::WRITER_RIGHT, items.writer_items * items.right, self.right, 32),
            (kernel::ADDEND, when(items.adds, 2 * items.block), self.addend(), height),
            (kernel::ARRIVALS, items.slots * items.panel, Format::F32, height),
            (kernel::OUTPUT, 2 * items.block, self.output, height),
            (kernel::SENT_SUMS, when(items.slots > 0, items.panel), Format::F32, height),
            (kernel::SUMS, items.panel, Format::F32, height),
            (kernel::TRANSPOSED, when(self.transposes[0], items.left), transposed, height),
        ]
    }

    fn bytes_of(&self, items: &Items) -> usize {
        let bytes = |(_, pages, format, height): (u32, usize, Format, u32)| {
            pages.saturating_mul(format.short_tile_bytes(height) as usize)
        };
        self.buffers(items).into_iter().map(bytes).fold(0, usize::saturating_add)
    }

    /// The least that a blocking takes of each core's L1.
    pub fn l1_bytes(&self, blocking: &Blocking) -> usize {
        self.bytes_of(&self.needs(blocking))
    }

    /// Whether a blocking fits the program that it must run on, or with none the target's L1.
    pub fn fits(&self, blocking: &Blocking, resources: &Resources) -> bool {
        match self.capacity {
            None => self.l1_bytes(blocking) <= resources.l1_bytes,
            Some(Capacity::Tensix(items)) => items.cover(&self.needs(blocking)),
            Some(_) => false,
        }
    }

    pub fn tensix_program(&self, items: &Items) -> ProgramBuilder {
        let (fidelity, buffers) = (self.fidelity.unwrap_or_default(), self.buffers(items));
        let mut program = skeleton::program(self.name, "matmul", (fidelity, items, buffers))
            .fidelity(fidelity)
            .fp32_accumulate(true)
            .full_sync(items.full_sync);
        for (index, pages, format, height) in buffers {
            let buffer = skeleton::buffer(pages, |pages| {
                Buffer::tiles(index, pages, format).tile_rows(height)
            });
            let whole = format == Format::F32
                && [kernel::ADDEND, kernel::ARRIVALS, kernel::SUMS].contains(&index);
            program = program.buffer(if whole { buffer.unpack_to_registers() } else { buffer });
        }
        // Each mover has two for a lattice's multicast.
        (0..4).fold(program, |program, _| program.semaphore(0))
    }

    /// The places that an item has for each bank's tiles, or 0 if they lie in the order of k. The layout
    /// by bank needs fewer reads, and is for one row of tiles against packed weights.
    fn bank_rows(&self, items: &Items, blocking: &Blocking) -> usize {
        let ([rows, columns], each) = (self.panel(blocking), blocking.step.div_ceil(BANKS));
        let fits = each * BANKS <= items.left && each * BANKS * columns <= items.right;
        let suits = self.strip.is_some() && rows == 1 && blocking.movers == Movers::Reader;
        // A multicast sends only as many places as a step has tiles.
        if suits && fits && each > 1 && blocking.lattice.is_none() { each } else { 0 }
    }

    pub fn tensix_command(
        &self,
        resources: &Resources,
        (items, blocking): (&Items, &Blocking),
        Operands { a, b, c, addend, batch_pages: [a_batch, b_batch] }: Operands<'_>,
    ) -> Command {
        let word = |size: usize| size as u32;
        let ([m, k, n], [_, last_k, last_n]) =
            (self.tiles().map(word), self.last_tiles().map(word));
        let [left_bits, right_bits, addend_bits] =
            [self.left, self.right, self.addend()].map(element_bits).map(word);
        let lattice = blocking.lattice.unwrap_or_default();
        let [[down, across], [rows, columns], [block_rows, block_columns], lattice] =
            [blocking.panels, self.panel(blocking), blocking.block, lattice].map(|it| it.map(word));
        Command::from(kernel::Matmul {
            a,
            b,
            c,
            addend,
            product_factor: self.alpha as f32,
            addend_factor: self.beta as f32,
            batches: word(self.matrices_to_make()),
            m,
            k,
            n,
            a_batch,
            b_batch,
            last_k,
            // In block float, padding would share its exponents with real columns.
            last_n: if self.output.element_bytes().is_none() { last_n } else { word(TILE) },
            height: self.height(),
            strip: word(self.strip.unwrap_or(0)),
            left_bits,
            right_bits,
            addend_bits,
            down,
            across,
            rows,
            columns,
            block_rows,
            block_columns,
            step: word(blocking.step),
            bank_rows: word(self.bank_rows(items, blocking)),
            split: word(blocking.split),
            lattice_rows: lattice[0],
            lattice_columns: lattice[1],
            lattice_pitch: word(resources.grid_columns),
            writer_period: word(blocking.movers.period().unwrap_or(0)),
            left_pages: word(items.left),
            right_pages: word(items.right),
            block_pages: word(items.block),
            panel_pages: word(items.panel),
            left_items: word(items.left_items),
            arrival_slots: word(items.slots),
            transposes_left: self.transposes[0],
            transposes_right: self.transposes[1],
            adds: self.beta != 0.0,
            adds_bias: self.bias,
            keeps_left: blocking.keeps_left,
            writer_reads_left: items.writer_reads_left,
            by_tile: blocking.movers == Movers::BothByTile,
            direct: self.is_direct(blocking),
            packer_accumulates: resources.packer_accumulates,
        })
    }
}
