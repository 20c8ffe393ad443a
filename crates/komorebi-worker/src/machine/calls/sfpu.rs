//! The vector unit's calls, which work on the registers alone.

use komorebi_tile::TILE;

use crate::{
    machine::{
        call::{Call, Step},
        state::{Change, Operation, dimension},
        timing,
    },
    math::{Binary, EVEN_COLUMNS, FUNCTIONS, Fold, Input, ReduceDim, Unit},
};

/// Vectors in a face.
const FACE_VECTORS: u64 = 8;
const ALL_FACES: u32 = 0xF;

impl Call<'_, '_> {
    pub(super) fn read_registers(&mut self, first: u32, count: u32) -> Step {
        self.check_read(first, count)?;
        self.core.compute.read(first, count, TILE, self.unit);
        Ok(())
    }

    /// Makes the operands of an element-wise function readable, and gives the rows to work on: at
    /// least `least`, and all that differ.
    fn read_operands(
        &mut self,
        registers: impl Iterator<Item = u32> + Clone,
        least: usize,
    ) -> Step<usize> {
        registers.clone().try_for_each(|register| self.check_read(register, 1))?;
        let compute = &mut self.core.compute;
        let rows = registers.clone().map(|it| compute.distinct_rows(it)).fold(least, usize::max);
        registers.for_each(|register| _ = compute.read(register, 1, rows, self.unit));
        Ok(rows)
    }

    /// `how` is the function, and in its high half a bit for each face. An operand is a register's
    /// index, or with bit 32 a constant.
    pub fn vector(&mut self, how: u32, out: u32, a: u64, b: u64, c: u64, d: u64) -> Step {
        let function = FUNCTIONS[(how & 0xFFFF) as usize % FUNCTIONS.len()];
        self.expect_vector(function.init)?;
        self.check_registers(out, 1)?;
        let (operands, faces) = ([a, b, c, d], how >> 16);
        let is_register = |operand: &u64| operand >> 32 == 0;
        let inputs = operands.map(|operand| match is_register(&operand) {
            true => Input::Register(operand as usize),
            false => Input::Constant(operand as u32),
        });
        let registers = operands.into_iter().filter(is_register).map(|operand| operand as u32);
        let rows =
            self.read_operands(registers.clone(), if faces == ALL_FACES { 1 } else { TILE })?;
        if let Some(floats) = function.floats {
            for (index, &operand) in operands.iter().enumerate().filter(|it| is_register(it.1)) {
                self.check_type(operand as u32, floats >> index & 1 != 0)?;
            }
        }
        // A function of several registers may be one that masks the spoiled values.
        let spoiled =
            registers.clone().count() > 0 && registers.clone().all(|it| self.is_spoiled(it));
        let compute = &mut self.core.compute;
        let each = if faces & EVEN_COLUMNS == 0 { FACE_VECTORS } else { FACE_VECTORS / 2 };
        let vectors = u64::from((faces & ALL_FACES).count_ones()) * each;
        compute.vector_runs(timing::VECTOR_CALL + vectors * function.instructions);
        let change = if faces == ALL_FACES { Change::Replaces(rows) } else { Change::ANY };
        let (mode, registers) = (compute.mode, compute.write(out, 1, change, self.unit));
        self.unit.vector(mode, function, inputs, (out as usize, faces, rows), registers);
        let floats = function.gives_floats().filter(|_| faces == ALL_FACES);
        compute.describe(1 << out, floats, u32::from(spoiled) << out);
        Ok(())
    }

    pub fn vector_binary(&mut self, operation: u32, a: u32, b: u32, out: u32) -> Step {
        self.expect_vector(0)?;
        self.check_registers(a.max(b).max(out), 1)?;
        let rows = self.read_operands([a, b].into_iter(), 1)?;
        self.check_type(a, true).and_then(|()| self.check_type(b, true))?;
        let spoiled = [a, b].map(|register| self.is_spoiled(register));
        let compute = &mut self.core.compute;
        compute.vector_runs(timing::VECTOR_BINARY);
        let (mode, operation) = (compute.mode, Operation(operation).binary());
        let registers = compute.write(out, 1, Change::Replaces(rows), self.unit);
        self.unit.vector_binary(
            mode,
            operation,
            [a, b, out].map(|it| it as usize),
            rows,
            registers,
        );
        // A factor may be a mask of zeros.
        let spoiled = spoiled == [true; 2] || operation != Binary::Mul && spoiled.contains(&true);
        compute.describe(1 << out, Some(true), u32::from(spoiled) << out);
        Ok(())
    }

    pub fn fill_tile(&mut self, register: u32, value: f32) -> Step {
        self.expect_vector(0)?;
        self.check_registers(register, 1)?;
        let compute = &mut self.core.compute;
        compute.vector_runs(timing::VECTOR_FILL);
        let (mode, registers) =
            (compute.mode, compute.write(register, 1, Change::Replaces(TILE), self.unit));
        self.unit.fill(mode, value, &mut registers[register as usize]);
        // Zero has the same bits as an integer.
        compute.describe(1 << register, (value != 0.0).then_some(true), 0);
        Ok(())
    }

    /// Folds `tiles` registers that lie side by side.
    pub fn vector_reduce(
        &mut self,
        pool: u32,
        dim: u32,
        int: bool,
        first: u32,
        tiles: u32,
    ) -> Step {
        self.expect_vector(0)?;
        let tiles = tiles.max(1);
        self.read_registers(first, tiles)?;
        self.check_type(first, !int)?;
        let compute = &mut self.core.compute;
        compute.vector_runs(timing::VECTOR_BINARY * u64::from(tiles));
        let fold = [Fold::Sum, Fold::Mean, Fold::Max, Fold::Min][pool as usize % 4];
        let (mode, rows) = (compute.mode, dimension(dim) == ReduceDim::Row);
        let tiles = &mut compute.write(first, 1, Change::ANY, self.unit)[first as usize..]
            [..tiles as usize];
        Unit::vector_reduce(mode, fold, rows, int, tiles);
        Ok(())
    }

    pub fn running_sums(&mut self, register: u32, restart: bool) -> Step {
        self.expect_vector(0)?;
        self.read_registers(register, 1)?;
        let compute = &mut self.core.compute;
        compute.vector_runs(timing::VECTOR_BINARY);
        let (mode, mut sums) = (compute.mode, if restart { [0.0; _] } else { compute.sums });
        Unit::running_sums(
            mode,
            &mut sums,
            &mut compute.write(register, 1, Change::ANY, self.unit)[register as usize],
        );
        compute.sums = sums;
        Ok(())
    }

    pub fn vector_keep(&mut self, place: u32, bits: u32) -> Step {
        self.core.compute.kept[place as usize % 8] = bits;
        Ok(())
    }

    /// An approximate exponential was given a scale in bf16, and will use that of its init.
    pub fn check_exp_scale(&mut self, own: u32, kept: u32) -> Step {
        if own.abs_diff(kept) >= 1 << 16 {
            let [own, kept] = [own, kept].map(f32::from_bits);
            self.warn(komorebi_faults::ComputeFault::IgnoredScale { own, kept });
        }
        Ok(())
    }

    pub fn vector_kept(&mut self, place: u32) -> Step<u32> {
        Ok(self.core.compute.kept[place as usize % 8])
    }

    /// For SFPI: where a register's singles are, row by row, until the kernel's next call.
    pub fn register_address(&mut self, register: u32, store: bool) -> Step<u64> {
        // A kernel's own SFPI needs no init: tt-metal's examples have none.
        self.expect_acquired()?;
        if store {
            self.check_registers(register, 1)?
        } else {
            self.read_registers(register, 1)?
        }
        let compute = &mut self.core.compute;
        compute.vector_runs(1);
        let tile = &mut compute.write(register, 1, Change::ANY, self.unit)[register as usize];
        Ok(tile.0.as_mut_ptr().expose_provenance() as u64)
    }

    /// For a print: the bits of one element of math's registers.
    pub fn register_element(&mut self, register: u32, element: u32) -> Step<u32> {
        self.expect_acquired()?;
        self.check_registers(register, 1)?;
        let compute = &mut self.core.compute;
        let values = &compute.read(register, 1, TILE, self.unit)[register as usize].0;
        Ok(values[element as usize % values.len()].to_bits())
    }
}
