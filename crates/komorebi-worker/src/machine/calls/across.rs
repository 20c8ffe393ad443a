//! The vector unit's calls in which an element depends on more than its own operands.

use komorebi_tile::TILE;

use crate::{
    machine::{
        call::{Call, Step},
        state::{Change, Operation},
        timing,
    },
    math::Generator,
};

impl Call<'_, '_> {
    pub fn vector_seed(&mut self, seed: u32) -> Step {
        self.core.compute.generator = Generator(seed.into());
        Ok(())
    }

    /// `dropout_tile` if it `drops`, or else `rand_tile`.
    pub fn vector_random(&mut self, drops: bool, register: u32, first: u32, scale: u32) -> Step {
        self.expect_vector(0)?;
        if drops { self.check_read(register, 1) } else { self.check_registers(register, 1) }?;
        let compute = &mut self.core.compute;
        compute.vector_runs(if drops { timing::VECTOR_DROPOUT } else { timing::VECTOR_RANDOM });
        let (mode, mut generator, scale) = (compute.mode, compute.generator, f32::from_bits(scale));
        let tile = &mut compute.write(register, 1, Change::ANY, self.unit)[register as usize];
        match drops {
            true => generator.drop_out(mode, first, scale, tile),
            false => generator.fill(mode, f32::from_bits(first), scale, tile),
        }
        compute.generator = generator;
        Ok(())
    }

    /// Partial sums of integers, `down` the columns or along the rows.
    pub fn vector_fold(&mut self, register: u32, down: bool) -> Step {
        self.expect_vector(0)?;
        self.check_read(register, 1)?;
        let compute = &mut self.core.compute;
        compute.vector_runs(timing::VECTOR_FILL);
        let tile = &mut compute.write(register, 1, Change::ANY, self.unit)[register as usize];
        if down {
            tile.fold_rows()
        } else {
            tile.fold_columns()
        }
        Ok(())
    }

    /// Adds a row of a register to row `to` of the next.
    pub fn vector_add_row(&mut self, register: u32, row: u32, to: u32) -> Step {
        self.expect_vector(0)?;
        self.read_registers(register, 2)?;
        let compute = &mut self.core.compute;
        compute.vector_runs(timing::VECTOR_ROW);
        let (mode, registers) =
            (compute.mode, compute.write(register + 1, 1, Change::ANY, self.unit));
        let values = registers[register as usize].0.as_chunks().0[row as usize % TILE];
        registers[register as usize + 1].add_to_row(mode, to as usize % TILE, values);
        Ok(())
    }

    pub fn clear_averages(&mut self) -> Step {
        self.core.compute.sums = [0.0; _];
        Ok(())
    }

    /// The averages go to the next register.
    pub fn moving_averages(&mut self, register: u32, old_weight: u32, new_weight: u32) -> Step {
        self.expect_vector(0)?;
        self.check_registers(register, 2)?;
        self.read_registers(register, 1)?;
        let compute = &mut self.core.compute;
        compute.vector_runs(timing::VECTOR_BINARY);
        let (mode, mut last) = (compute.mode, compute.sums);
        let registers = compute.write(register + 1, 1, Change::Replaces(TILE), self.unit);
        let mut tile = registers[register as usize].clone();
        tile.average(mode, [old_weight, new_weight].map(f32::from_bits), &mut last);
        registers[register as usize + 1] = tile;
        compute.sums = last;
        Ok(())
    }

    /// Combines a register with the first row or column of another.
    pub fn vector_broadcast(&mut self, operation: u32, register: u32, other: u32) -> Step {
        self.expect_vector(0)?;
        self.check_read(register, 1)?;
        self.read_registers(other, 1)?;
        let (compute, operation) = (&mut self.core.compute, Operation(operation));
        compute.vector_runs(timing::VECTOR_BINARY);
        let (mode, registers) = (compute.mode, compute.write(register, 1, Change::ANY, self.unit));
        let other = registers[other as usize].clone();
        registers[register as usize].combine(
            mode,
            operation.binary(),
            operation.broadcast(),
            other,
        );
        Ok(())
    }
}
