//! Bytes of a buffer that nothing has written must not reach a result.
//!
//! Kernels rightly copy such bytes, compute on whole tiles of them, and leave rows of a tile
//! unwritten, as long as all that is padding. So only these are faults:
//!
//! - a sum takes unwritten elements into every result that it makes from written ones;
//! - the packer, or a load and a store, adds to unwritten bytes;
//! - a page from compute goes to DRAM, and is unwritten or made from a tile that was. Where other
//!   pages of the same push were written, it counts as padding.
//!
//! A buffer's first pushes show whether it has such bytes. Compute looks only at those that do.

use std::{array::from_fn, ops::Range};

use komorebi_faults::{Code, ComputeFault};
use komorebi_tile::{FACE, Format, TILE};

use crate::{
    machine::{
        call::{Call, Step},
        state::{BlankUse, COMPUTE},
    },
    math::ReduceDim,
    protocol,
};

/// A store this long after a load of the same bytes is no longer taken for an update of them.
const UPDATE_CYCLES: u64 = 1000;

/// A bit for each element of a tile, in a word for each row or column.
type Lines = [u32; TILE];

fn transposed(lines: Lines) -> Lines {
    from_fn(|to| (0..TILE).map(|from| (lines[from] >> to & 1) << from).sum())
}

/// The lines of an operand that a sum runs along. An element that is neither is a written zero.
#[derive(Clone, Copy)]
struct Terms {
    unwritten: Lines,
    nonzero: Lines,
}

impl Terms {
    fn transposed(self) -> Self {
        Self { unwritten: transposed(self.unwritten), nonzero: transposed(self.nonzero) }
    }

    /// The places along a line at which this operand does not cancel the other with a zero.
    fn factors(&self) -> u32 {
        let nonzero = self.nonzero.iter().fold(0, |all, line| all | line);
        nonzero | self.unwritten.iter().fold(!0, |all, line| all & line)
    }

    /// Whether every line that was written at all has an unwritten element at one of its `factors`.
    fn spoils_all(&self, factors: impl Fn(usize) -> u32) -> bool {
        let mut begun = (0..TILE).filter(|&line| self.unwritten[line] != !0).peekable();
        begun.peek().is_some() && begun.all(|line| self.unwritten[line] & factors(line) != 0)
    }
}

/// How much of a tile has been written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Written {
    All,
    Part,
    Nothing,
}

impl Call<'_, '_> {
    /// A buffer's next pages are being pushed.
    #[inline(always)]
    pub fn note_pushed_bytes(&mut self, cb: u32, pages: u32) {
        if self.core.compute.contents.lapped >> cb & 1 == 0 {
            self.note_early_push(cb, pages);
        }
    }

    #[inline(never)]
    fn note_early_push(&mut self, cb: u32, pages: u32) {
        let buffer = self.core.buffer(cb);
        let (capacity, pushed) =
            (buffer.spec.pages, buffer.usage.consumer.total + u64::from(buffer.filled + pages));
        let first = (buffer.front + buffer.filled) % capacity;
        let bytes = buffer.address(first)..buffer.address(capacity.min(first + pages));
        self.core.compute.contents.lapped |= u64::from(pushed >= capacity.into()) << cb;
        if self.core.l1.unwritten.any(bytes.clone()) {
            let mut site = self.site();
            if let (Some((_, frames)), COMPUTE) = (self.core.packer.queue.front(), self.kernel) {
                site.frames = *frames;
            }
            let contents = &mut self.core.compute.contents;
            contents.holed |= 1 << cb;
            contents.has_blank_results |= self.kernel == COMPUTE;
            contents.pushes.push((bytes, site));
        }
    }

    fn tile_bytes(&mut self, tile: u64) -> Range<u32> {
        let (address, spec) = (self.front_address(tile), &self.core.buffer(tile as u32).spec);
        address..address + spec.format.short_tile_bytes(spec.tile_rows)
    }

    fn written(&mut self, tile: u64) -> Written {
        if !self.core.compute.contents.is_holed(tile as u32) {
            return Written::All;
        }
        self.core.compute.contents.look(tile as u32);
        let (bytes, unwritten) = (self.tile_bytes(tile), &self.core.l1.unwritten);
        if !unwritten.any(bytes.clone()) {
            Written::All
        } else if unwritten.all(bytes) {
            Written::Nothing
        } else {
            Written::Part
        }
    }

    /// The rows of a tile. Those that a short tile lacks count as unwritten.
    fn rows_of(&mut self, tile: u64) -> Terms {
        let protocol::Buffer { format, tile_rows, .. } = self.core.buffer(tile as u32).spec;
        let (bytes, values, rows) =
            (self.tile_bytes(tile), self.tile_values(tile), tile_rows as usize);
        let nibbles =
            if format == Format::Bfp4 { 1 } else { 2 * format.element_bytes().unwrap_or(1) };
        // Block float has its exponents first.
        let start = bytes.end - tile_rows * TILE as u32 * nibbles / 2;
        let mut terms = Terms { unwritten: [!0; TILE], nonzero: [0; TILE] };
        for (row, column) in (0..rows).flat_map(|row| (0..TILE).map(move |it| (row, it))) {
            let face = row / FACE * 2 + column / FACE;
            let index = (face * rows.min(FACE) + row % FACE) * FACE + column % FACE;
            let address = start + index as u32 * nibbles / 2;
            if !self.core.l1.unwritten.all(address..address + nibbles.div_ceil(2)) {
                terms.unwritten[row] &= !(1 << column);
                terms.nonzero[row] |= u32::from(values.0[row * TILE + column] != 0.0) << column;
            }
        }
        terms
    }

    /// Whether an address was pushed together with bytes that have been written.
    fn is_padding(&self, address: u32) -> bool {
        let mut pushes = self.core.compute.contents.pushes.iter().map(|(bytes, _)| bytes);
        pushes.any(|bytes| bytes.contains(&address) && !self.core.l1.unwritten.all(bytes.clone()))
    }

    fn note_blank_use(&mut self, tile: u64) {
        let (site, address) = (self.site(), self.front_address(tile));
        let contents = &mut self.core.compute.contents;
        let push = contents.push_of(address);
        // What compute itself has packed from such a tile is not where the fault lies.
        if contents.last_blank_use.is_none() || push.is_some_and(|it| it.kernel != site.kernel) {
            contents.last_blank_use = Some(BlankUse { cb: tile as u32, site, push });
        }
    }

    fn report_terms(&mut self, tile: u64, is_scaler: bool) -> Step {
        let address = self.front_address(tile);
        let push = self.core.compute.contents.push_of(address);
        self.report_with(ComputeFault::UnwrittenTerms { cb: tile as u32, is_scaler }, push)
    }

    /// Whether nothing has written a tile that goes into a register. It counts for nothing if it
    /// is multiplied by a `factor` that is all zeros.
    #[inline(always)]
    pub fn is_blank(&mut self, tile: u64, factor: Option<u64>) -> bool {
        self.core.compute.contents.is_holed(tile as u32) && self.is_holed_blank(tile, factor)
    }

    #[inline(never)]
    fn is_holed_blank(&mut self, tile: u64, factor: Option<u64>) -> bool {
        let address = self.front_address(tile);
        // Another core's write may be on its way, and the fault is then a race.
        let may_come = self.core.semaphores > 0
            && self.core.buffer(tile as u32).usage.producer_kernel() != Some(COMPUTE);
        let blank = self.written(tile) == Written::Nothing
            && !may_come
            && !self.is_padding(address)
            && factor.is_none_or(|it| self.tile_values(it).0.iter().any(|&value| value != 0.0));
        if blank {
            self.note_blank_use(tile);
        }
        blank
    }

    /// One product of a matmul. Returns whether it spoils its register.
    #[inline(never)]
    pub fn check_product_terms(&mut self, left: u64, right: u64, transposes: bool) -> Step<bool> {
        let mut is_part = false;
        for (tile, other) in [(left, right), (right, left)] {
            match self.written(tile) {
                Written::Nothing => return Ok(self.is_holed_blank(tile, Some(other))),
                Written::Part => is_part |= self.core.compute.contents.may_take_apart(tile as u32),
                Written::All => {}
            }
        }
        if is_part {
            let (a, b) = (self.rows_of(left), self.rows_of(right));
            let b = if transposes { b } else { b.transposed() };
            for (tile, terms, other) in [(left, a, b), (right, b, a)] {
                if terms.spoils_all(|_| other.factors()) {
                    self.report_terms(tile, false)?;
                }
            }
        }
        Ok(false)
    }

    /// The same for a reduction. With `one_face`, the scaler's first face stands for all four.
    #[inline(never)]
    pub fn check_reduced_terms(
        &mut self,
        (tile, scaler): (u64, u64),
        dim: ReduceDim,
        one_face: bool,
    ) -> Step<bool> {
        let written = [self.written(tile), self.written(scaler)];
        if written[1] == Written::Nothing {
            self.report_terms(scaler, true)?;
        }
        if written[0] == Written::Nothing {
            return Ok(self.is_holed_blank(tile, Some(scaler)));
        }
        let contents = &mut self.core.compute.contents;
        let mut operands = [tile, scaler].into_iter().zip(written);
        if !operands.any(|(it, how)| how == Written::Part && contents.may_take_apart(it as u32)) {
            return Ok(false);
        }
        let [height, scaler_rows] =
            [tile, scaler].map(|it| self.core.buffer(it as u32).spec.tile_rows);
        let (data, scalers) = (self.rows_of(tile), self.rows_of(scaler));
        let data = if dim == ReduceDim::Row { data } else { data.transposed() };
        // The first row of each face of the scaler weighs the same face of the data.
        let lower = if one_face || scaler_rows as usize <= FACE { 0 } else { FACE };
        let weights = |rows: Lines| -> Lines {
            let face = |down, across| {
                rows[down * lower] >> if one_face { 0 } else { across * FACE } & 0xFFFF
            };
            from_fn(|line| match dim {
                ReduceDim::Row => face(line / FACE, 0) | face(line / FACE, 1) << FACE,
                _ => face(0, line / FACE) | face(1, line / FACE) << FACE,
            })
        };
        let (unwritten, nonzero) = (weights(scalers.unwritten), weights(scalers.nonzero));
        let along = if dim == ReduceDim::Row { !0 } else { !0 >> (TILE as u32 - height) };
        let mut lines = (0..TILE).filter(|&line| data.nonzero[line] != 0).peekable();
        let is_weighed = |line: usize| unwritten[line] & data.nonzero[line] != 0;
        let spoiled = match dim {
            ReduceDim::Scalar => lines.any(is_weighed),
            _ => lines.peek().is_some() && lines.all(is_weighed),
        };
        if spoiled {
            self.report_terms(scaler, true)?;
        }
        if data.spoils_all(|line| (unwritten[line] | nonzero[line]) & along) {
            self.report_terms(tile, false)?;
        }
        Ok(false)
    }

    /// The packer is about to add to the tile at an address.
    pub fn check_addend(&mut self, cb: u32, address: u32) -> Step {
        self.core.compute.contents.summed |= 1 << cb;
        // After a blank tile has been used, this may be a sum of padding.
        let padded = self.core.compute.contents.last_blank_use.is_some();
        if padded || !self.core.l1.unwritten.all(address..address + 2) {
            return Ok(());
        }
        self.report(ComputeFault::UnwrittenAddend { cb })
    }

    /// Pages at a buffer's front are being popped. If they are sums that a mover has taken, the
    /// packer must not go on adding to them on their next turn.
    #[inline(always)]
    pub fn note_popped_sums(&mut self, cb: u32, pages: u32) {
        if self.core.compute.contents.summed >> cb & 1 != 0 && self.kernel != COMPUTE {
            let buffer = self.core.buffer(cb);
            let bytes = buffer.address(buffer.front)..buffer.address(buffer.front + pages);
            if !(buffer.spec.shared || buffer.spec.over_tensor) && self.core.l1.unwritten.is_kept()
            {
                self.core.l1.unwritten.add(bytes);
            }
        }
    }

    /// The packer has written a spoiled register to these bytes.
    #[cold]
    pub fn note_spoiled(&mut self, cb: u32, bytes: Range<u32>) {
        if !self.core.buffer(cb).spec.over_tensor {
            self.core.l1.unwritten.add(bytes);
            let contents = &mut self.core.compute.contents;
            (contents.holed, contents.has_blank_results) = (contents.holed | 1 << cb, true);
        }
    }

    /// Bytes from this address are written to DRAM.
    #[inline(always)]
    pub fn check_result(&mut self, address: u32) -> Step {
        if self.core.compute.contents.has_blank_results { self.check_page(address) } else { Ok(()) }
    }

    #[inline(never)]
    fn check_page(&mut self, address: u32) -> Step {
        let core = &*self.core;
        let Some(buffer) = core.buffers.iter().find(|it| it.spec.addresses().contains(&address))
        else {
            return Ok(());
        };
        let (cb, size) = (buffer.spec.index, buffer.spec.page_bytes);
        let start = address - (address - buffer.spec.address) % size;
        if buffer.usage.producer_kernel() != Some(COMPUTE)
            || !core.l1.unwritten.all(start..start + size)
            || self.is_padding(address)
            || !self.checks(Code::UnwrittenData)
        {
            return Ok(());
        }
        let contents = &core.compute.contents;
        let Some(BlankUse { cb: input, site, push }) = contents.last_blank_use else {
            let push = contents.push_of(address);
            return self.report_with(ComputeFault::UnwrittenResult { cb }, push);
        };
        let fault = ComputeFault::UnwrittenOperand { cb: input, result: cb };
        self.end_launch(core.finding(COMPUTE, &site.frames, fault.into(), push))
    }

    /// The kernel is about to load these bytes by pointer, or to `store` to them.
    #[inline(always)]
    pub fn check_pointer(&mut self, bytes: Range<u32>, store: bool) -> Step {
        if self.core.l1.unwritten.is_near(bytes.clone()) {
            self.check_update(bytes, store)
        } else {
            Ok(())
        }
    }

    #[inline(never)]
    fn check_update(&mut self, bytes: Range<u32>, store: bool) -> Step {
        let (now, kernel) = (self.clock(), self.kernel);
        let is_blank = bytes.len() <= 8 && self.core.l1.unwritten.all(bytes.clone());
        let load = (is_blank && !store).then(|| (bytes.clone(), now));
        let last = std::mem::replace(&mut self.core.compute.contents.blank_loads[kernel], load);
        if !store {
            return Ok(());
        }
        self.core.l1.unwritten.write(bytes.clone());
        match last {
            Some((loaded, time)) if is_blank && loaded == bytes && now < time + UPDATE_CYCLES => {
                let holds = |it: &&protocol::Buffer| it.addresses().contains(&bytes.start);
                let spec = self.core.buffers.iter().map(|it| &it.spec).find(holds);
                let (cb, offset) = spec.map_or((0, 0), |it| (it.index, bytes.start - it.address));
                self.report(ComputeFault::UnwrittenUpdate { cb, offset })
            }
            _ => Ok(()),
        }
    }
}
