//! The start-up, the inits and the format switches.

use std::mem;

use komorebi_faults::{ComputeProcessor::Pack, PackLayout};
use komorebi_tile::{FACE, Fidelity};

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

    /// The rows of a buffer's tiles, or 0 if there is no such buffer.
    fn tile_rows(&self, cb: u32) -> u8 {
        self.core.find_buffer(cb).map_or(0, |buffer| buffer.spec.tile_rows as u8)
    }

    pub fn startup(&mut self, source_a: u32, source_b: u32, output: u32) -> Step {
        self.check_startup(false)?;
        self.start_again(source_a, source_b, output)
    }

    /// The start-up that is part of an older init.
    pub fn start_again(&mut self, source_a: u32, source_b: u32, output: u32) -> Step {
        self.check_startup(true)?;
        let formats = [source_a, source_b, output].map(|cb| self.core.format_of(cb));
        let face_rows = [source_a, source_b].map(|cb| self.tile_rows(cb).min(FACE as u8));
        let setup = &mut self.core.compute.setup;
        let Setup { operation, option, constants, .. } = mem::take(setup);
        let operation = if operation == Operation::TILIZE { Operation::NOTHING } else { operation };
        *setup = Setup {
            started: true,
            formats,
            face_rows,
            operation,
            option,
            constants,
            ..Setup::default()
        };
        self.spend(timing::STARTUP);
        Ok(())
    }

    /// A format switch of a unit, as `komorebi/api/compute.h` numbers them. As on a card, it leaves
    /// the format alone if `old` has that of `new`.
    pub fn reformat(&mut self, unit: u32, old: u32, new: u32) -> Step {
        let (format, place) = (self.core.format_of(new), unit as usize % 3);
        if place == PACKER {
            self.expect_processor(Some(Pack))?;
        } else if unit as usize > PACKER {
            self.core.compute.setup.face_rows[place] = self.tile_rows(new).min(FACE as u8);
        }
        if self.core.format_of(old) != format {
            let setup = &mut self.core.compute.setup;
            setup.formats[place] = format;
            if place == PACKER {
                self.core.packer.clock += timing::FORMAT_CHANGE;
            } else if !mem::replace(&mut setup.drained, true) {
                self.me().clock += timing::FORMAT_CHANGE;
            }
            self.spend(timing::OPERATION_INIT);
        }
        Ok(())
    }

    /// The init of an operation of the matrix unit. `details` has its option in the low half, and
    /// then a byte for each of its first two buffers.
    pub fn configure(&mut self, operation: u32, details: u32) -> Step {
        let operation = Operation(operation);
        self.check_init(operation)?;
        if operation == Operation::TILIZE {
            self.core.compute.setup.tilize_init = self.site();
        }
        let rows = [16, 24].map(|shift| self.tile_rows(details >> shift & 0xFF));
        let setup = &mut self.core.compute.setup;
        (setup.operation, setup.option, setup.init_rows) = (operation, details & 0xFFFF, rows);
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
        Ok(mem::replace(&mut self.core.compute.mode.fidelity, fidelity).phases())
    }

    pub fn vector_init(&mut self, init: u32) -> Step {
        let (site, compute) = (self.later_site(), &mut self.core.compute);
        compute.setup.constants.load(init as usize, compute.mode.fp32_registers, site);
        self.spend(timing::OPERATION_INIT);
        Ok(())
    }

    /// The settings are numbered as in `komorebi/api/compute.h`.
    pub fn configure_packer(&mut self, setting: u32, value: u32) -> Step {
        // The other settings are also parts of inits, of which a kernel may want only one half.
        if matches!(setting, 1 | 2) {
            self.expect_processor(Some(Pack))?;
        }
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
        let (setup, rows) = (&self.core.compute.setup, self.tile_rows(cb).min(FACE as u8));
        let holds = setup.formats[1 - usual] == self.core.format_of(cb);
        if holds && setup.face_rows[1 - usual] == rows { 1 - usual } else { usual }
    }
}
