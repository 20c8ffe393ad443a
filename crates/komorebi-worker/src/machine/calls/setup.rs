//! The start-up, the inits and the format switches.

use komorebi_faults::PackLayout;
use komorebi_tile::Fidelity;

use crate::machine::{
    call::{Call, Step},
    state::{Operation, PACKER, Setup, dimension},
    timing,
};

impl Call<'_, '_> {
    /// A buffer's format code, in the next byte its tiles' rows, and above that their bytes.
    pub fn buffer_shape(&mut self, cb: u32) -> Step<u32> {
        self.me().spin.polls = self.polls;
        let Some(format) = self.core.format_of(cb) else { return Ok(32 << 8 | 0xFF) };
        let rows = self.core.buffer(cb).spec.tile_rows;
        Ok(format.short_tile_bytes(rows) << 16 | rows << 8 | u32::from(format.code()))
    }

    pub fn startup(&mut self, source_a: u32, source_b: u32, output: u32) -> Step {
        let formats = [source_a, source_b, output].map(|cb| self.core.format_of(cb));
        let setup = &mut self.core.compute.setup;
        let Setup { operation, option, functions, .. } = *setup;
        *setup = Setup { started: true, formats, operation, option, functions, ..Setup::default() };
        self.spend(timing::STARTUP);
        Ok(())
    }

    /// A format switch. As on a card, it does nothing if `old` has the format of `new`.
    pub fn reformat(&mut self, place: u32, old: u32, new: u32) -> Step {
        let format = self.core.format_of(new);
        if self.core.format_of(old) != format {
            let (setup, place) = (&mut self.core.compute.setup, place as usize % 3);
            setup.formats[place] = format;
            if place == PACKER {
                self.core.packer.clock += timing::FORMAT_CHANGE;
            } else if !std::mem::replace(&mut setup.drained, true) {
                self.me().clock += timing::FORMAT_CHANGE;
            }
            self.spend(timing::OPERATION_INIT);
        }
        Ok(())
    }

    /// The init of an operation of the matrix unit.
    pub fn configure(&mut self, operation: u32, option: u32) -> Step {
        let setup = &mut self.core.compute.setup;
        (setup.operation, setup.option) = (Operation(operation), option);
        self.spend(timing::OPERATION_INIT);
        Ok(())
    }

    /// The distance in tiles between the columns of a matmul's right operand.
    pub fn matmul_stride(&mut self, tiles: u32) -> Step {
        self.core.compute.setup.skipped_columns = tiles.saturating_sub(1);
        Ok(())
    }

    /// Gives products this many phases, and returns how many they had.
    pub fn swap_fidelity(&mut self, phases: u32) -> Step<u32> {
        let fidelity = Fidelity::ALL[phases.clamp(1, 4) as usize - 1];
        Ok(std::mem::replace(&mut self.core.compute.mode.fidelity, fidelity).phases())
    }

    pub fn vector_init(&mut self, constants: u32) -> Step {
        self.core.compute.setup.functions |= 1 << (constants % u128::BITS);
        self.spend(timing::OPERATION_INIT);
        Ok(())
    }

    /// The settings are numbered as in `komorebi/api/compute.h`.
    pub fn configure_packer(&mut self, setting: u32, value: u32) -> Step {
        let setup = &mut self.core.compute.setup;
        match setting {
            0 => {
                let layouts = [PackLayout::Tiles, PackLayout::Tilized, PackLayout::Rows];
                (setup.layout, setup.further_packs) = (layouts[value as usize % 3], 0);
            }
            5 => setup.further_packs = value.saturating_sub(1),
            1 => setup.packing.accumulate = value != 0,
            2 => {
                let limit = f32::from_bits(value & 0xFFFF_0000);
                let limits = [(0.0, f32::INFINITY), (limit, f32::INFINITY), (0.0, limit)];
                setup.packing.relu = (value & 3).checked_sub(1).map(|mode| limits[mode as usize]);
            }
            _ => {
                setup.packing.edge = (value < 3).then(|| dimension(value));
                setup.edge_of_init = setting == 3;
            }
        }
        self.core.packer.clock += timing::REGISTER_CALL;
        Ok(())
    }

    /// The source register that holds a buffer's format, for operations that may use either.
    pub(super) fn either_source(&self, cb: u32, usual: usize) -> usize {
        let holds = self.core.compute.setup.formats[1 - usual] == self.core.format_of(cb);
        if holds { 1 - usual } else { usual }
    }
}
