//! What the start-up, the inits and the format switches have told the unpacker, the matrix unit and
//! the packer, and the checks that an operation finds them ready.
//!
//! On a card each of these mistakes gives wrong numbers and no fault. The emulator always computes
//! with a buffer's own format, so with a check switched off the numbers are right.

use komorebi_tile::Format;

use super::{Call, Step, checks::Breach, timing};
use crate::{
    math::{Binary, Broadcast, Pool, ReduceDim},
    protocol::Code,
};

/// The places that hold a format, as in `komorebi/api/compute.h`.
pub const SOURCE_A: usize = 0;
pub const SOURCE_B: usize = 1;
pub const PACKER: usize = 2;

/// What the unpacker and the matrix unit are set up for: a kind, as in
/// `komorebi/api/compute.h`, and in each of the next two bytes a detail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation(pub u32);

impl Operation {
    pub const MATMUL: Self = Self(3);
    pub const COPY: Self = Self(4);
    pub const TRANSPOSE: Self = Self(5);
    pub const TILIZE: Self = Self(8);
    const REDUCE: u32 = 7;
    const NOTHING: Self = Self(9);

    fn field(self, index: u32) -> usize {
        (self.0 >> (8 * index) & 0xFF) as usize
    }

    pub fn binary(self) -> Binary {
        [Binary::Add, Binary::Sub, Binary::Mul][self.field(0) % 3]
    }

    pub fn broadcast(self) -> Broadcast {
        [Broadcast::None, Broadcast::Column, Broadcast::Row, Broadcast::Scalar][self.field(1) % 4]
    }

    /// Whether a register is a binary operation's first operand, and not its second.
    pub fn reuses_first(self) -> bool {
        self.field(2) == 1
    }

    pub fn reduction(self) -> (Pool, ReduceDim) {
        (if self.field(1) == 2 { Pool::Max } else { Pool::Sum }, dimension(self.field(2) as u32))
    }

    /// Its init, up to the arguments.
    fn init(self) -> String {
        let [kind, first, second] = [0, 1, 2].map(|index| self.field(index));
        let name = ["add", "sub", "mul"][kind % 3];
        match (kind, first % 4, second) {
            (0..3, 0, 0) => format!("{name}_init"),
            (0..3, 0, _) => {
                let source = if self.reuses_first() { 'A' } else { 'B' };
                format!("{name}_reuse_dest_init<EltwiseBinaryReuseDestType::DEST_TO_SRC{source}>")
            }
            (0..3, part, _) => {
                format!("{name}_bcast_{}_init", ["", "cols", "rows", "scalar"][part])
            }
            (3, ..) => "matmul_init".into(),
            (4, ..) => "copy_init".into(),
            (5, ..) => "transpose_init".into(),
            (6, part, _) => {
                let part = ["NONE", "COL", "ROW", "SCALAR"][part];
                format!("unary_bcast_init<BroadcastType::{part}>")
            }
            (7, pool, dim) => {
                let pool = if pool == 2 { "MAX" } else { "SUM" };
                let dim = ["ROW", "COL", "SCALAR"][dim % 3];
                format!("reduce_init<PoolType::{pool}, ReduceDim::REDUCE_{dim}>")
            }
            _ => "tilize_init".into(),
        }
    }
}

pub fn dimension(code: u32) -> ReduceDim {
    [ReduceDim::Row, ReduceDim::Column, ReduceDim::Scalar][code as usize % 3]
}

/// How the packer lays a register out, as in `komorebi/api/compute.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    #[default]
    Tiles,
    Tilized,
    Rows,
}

/// What the packer does besides converting.
#[derive(Clone, Copy, Debug, Default)]
pub struct Packing {
    pub accumulate: bool,
    /// The limits of [`Tile::rectify`](crate::math::Tile::rectify).
    pub relu: Option<(f32, f32)>,
    pub edge: Option<ReduceDim>,
}

#[derive(Debug)]
pub struct Setup {
    started: bool,
    /// None before the start-up, and after a switch to a buffer that does not exist.
    formats: [Option<Format>; 3],
    operation: Operation,
    /// The last init's `transpose`, `acc_to_dest` or block width.
    pub option: u32,
    /// Bit 0: a plain init of the vector unit was called. Bit n: one that loads constants n.
    functions: u128,
    layout: Layout,
    pub packing: Packing,
    /// The edge mask is `reduce_init`'s, and the registers have held no reduction since acquire.
    pub stale_edge: bool,
    edge_of_init: bool,
    /// The unpacker has done nothing since it changed a format, so a second change is quick.
    pub drained: bool,
}

impl Setup {
    pub fn new() -> Self {
        Self {
            started: false,
            formats: [None; 3],
            operation: Operation::NOTHING,
            option: 0,
            functions: 0,
            layout: Layout::Tiles,
            packing: Packing::default(),
            stale_edge: false,
            edge_of_init: false,
            drained: false,
        }
    }
}

impl Call<'_, '_> {
    /// A card accepts indices that have no buffer, and shipped kernels give some.
    fn format_of(&self, cb: u32) -> Option<Format> {
        let place = *self.core.buffer_places.get(cb as usize)?;
        Some(self.core.buffers.get(usize::from(place))?.spec.format)
    }

    /// A buffer's format code, in the next byte its tiles' rows, and above that their bytes.
    pub fn buffer_shape(&mut self, cb: u32) -> Step<u32> {
        self.me().spin.polls = self.polls;
        let Some(format) = self.format_of(cb) else { return Ok(32 << 8 | 0xFF) };
        let rows = self.core.buffer(cb).spec.tile_rows;
        Ok(format.short_tile_bytes(rows) << 16 | rows << 8 | u32::from(format.code()))
    }

    pub fn startup(&mut self, source_a: u32, source_b: u32, output: u32) -> Step {
        let formats = [source_a, source_b, output].map(|cb| self.format_of(cb));
        let setup = &mut self.core.compute.setup;
        let Setup { operation, option, functions, .. } = *setup;
        *setup = Setup { started: true, formats, operation, option, functions, ..Setup::new() };
        self.spend(timing::STARTUP);
        Ok(())
    }

    /// A format switch. As on a card, it does nothing if `old` has the format of `new`.
    pub fn reformat(&mut self, place: u32, old: u32, new: u32) -> Step {
        let format = self.format_of(new);
        if self.format_of(old) != format {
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

    pub fn vector_init(&mut self, constants: u32) -> Step {
        self.core.compute.setup.functions |= 1 << (constants % u128::BITS);
        self.spend(timing::OPERATION_INIT);
        Ok(())
    }

    /// The settings are numbered as in `komorebi/api/compute.h`.
    pub fn configure_packer(&mut self, setting: u32, value: u32) -> Step {
        let setup = &mut self.core.compute.setup;
        match setting {
            0 => setup.layout = [Layout::Tiles, Layout::Tilized, Layout::Rows][value as usize % 3],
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

    /// The matrix unit must be ready for `operation`. `operands` are its buffers, in the order of
    /// its init's arguments, each with the source register that it goes to.
    #[inline]
    pub(super) fn expect(&mut self, operation: Operation, operands: &[(u32, usize)]) -> Step {
        self.expect_acquired()?;
        let setup = &mut self.core.compute.setup;
        setup.stale_edge &= operation.field(0) as u32 != Operation::REDUCE;
        if setup.operation != operation || !setup.started {
            self.unprepared(operation, operands)?;
        }
        operands.iter().try_for_each(|&(cb, place)| self.expect_format(place, cb))
    }

    /// The source register that holds a buffer's format, for operations that may use either.
    pub(super) fn either_source(&self, cb: u32, usual: usize) -> usize {
        let holds = self.core.compute.setup.formats[1 - usual] == self.format_of(cb);
        if holds { 1 - usual } else { usual }
    }

    #[cold]
    fn unprepared(&mut self, operation: Operation, operands: &[(u32, usize)]) -> Step {
        let buffers: Vec<_> = operands.iter().map(|(cb, _)| cb.to_string()).collect();
        let (buffers, last) = (buffers.join(", "), self.core.compute.setup.operation);
        let order = match operands {
            [(_, SOURCE_B), _] => "<SrcOrder::Reverse>",
            _ => "",
        };
        self.expect_started(&format!("{order}({buffers}, output)"))?;
        if last == operation {
            return Ok(());
        }
        let label = match last {
            Operation::NOTHING => "the matrix unit is set up for no operation".into(),
            _ => format!("the matrix unit is still set up by {}()", last.init()),
        };
        let rest = match operation.field(0) as u32 {
            Operation::REDUCE => ", output",
            _ if operation == Operation::TILIZE => ", tiles, output",
            _ => "",
        };
        let help = format!("insert `{}({buffers}{rest});` before this call", operation.init());
        self.broke(Code::ComputeInit, Breach::new("skipped an operation's init", label, help))
    }

    fn expect_started(&mut self, arguments: &str) -> Step {
        if self.core.compute.setup.started {
            return Ok(());
        }
        let help = format!("begin kernel_main() with `compute_kernel_hw_startup{arguments};`");
        let label = "the unpacker and the packer have not been given their formats";
        self.broke(Code::ComputeStartup, Breach::new("skipped the start-up", label, help))
    }

    #[inline]
    fn expect_format(&mut self, place: usize, cb: u32) -> Step {
        let format = self.buffer(cb)?.spec.format;
        let compute = &self.core.compute;
        let too_wide = matches!(format, Format::I32 | Format::U32) && !compute.mode.fp32_registers;
        if compute.setup.formats[place] != Some(format) || too_wide {
            self.misformatted(place, cb, format)?;
        }
        Ok(())
    }

    #[cold]
    fn misformatted(&mut self, place: usize, cb: u32, format: Format) -> Step {
        let Setup { started, formats, .. } = self.core.compute.setup;
        let verb = if place == PACKER { "packs" } else { "unpacks" };
        let (deed, label, help) = if formats[place] == Some(format) {
            let help = "turn on the program's fp32 accumulation, which widens the registers".into();
            (
                format!("{verb} {format} with 16-bit registers"),
                "the registers are too narrow".into(),
                help,
            )
        } else if started {
            let held = formats[place].map_or("a buffer that does not exist", Format::name);
            let unit = ["source register A", "source register B", "the packer"][place];
            let call = [
                "reconfig_data_format_srca",
                "reconfig_data_format_srcb",
                "pack_reconfig_data_format",
            ][place];
            let before = if place == PACKER { "this call" } else { "this operation's init" };
            let label = format!("buffer {cb} holds {format}, and {unit} is set up for {held}");
            (
                format!("{verb} a tile in the wrong format"),
                label,
                format!("insert `{call}({cb});` before {before}"),
            )
        } else {
            return Ok(());
        };
        self.broke(Code::ComputeFormat, Breach::new(deed, label, help))
    }

    /// A function that keeps constants in the vector unit needs its own init. For the others, any
    /// init of the vector unit will do.
    pub(super) fn expect_vector(&mut self, constants: Option<(u32, &str)>) -> Step {
        self.expect_acquired()?;
        let setup = &self.core.compute.setup;
        let needed = constants.map_or(!0, |(number, _)| 1 << number);
        let (started, missing) = (setup.started, setup.functions & needed == 0);
        if !started {
            self.expect_started("(input, output)")?;
        }
        if !missing {
            return Ok(());
        }
        let help = match constants {
            Some((_, init)) => format!("insert `{init}();` before this call"),
            None => "insert this function's init, whose name ends in `_init`, before it".into(),
        };
        let label = "the vector unit has not been set up for this";
        self.broke(Code::ComputeInit, Breach::new("skipped an operation's init", label, help))
    }

    /// The packer must be ready to write a buffer in this layout.
    pub(super) fn expect_packer(&mut self, cb: u32, layout: Layout) -> Step {
        self.expect_waited()?;
        if !self.core.compute.setup.started {
            self.expect_started(&format!("(input, {cb})"))?;
        }
        self.expect_format(PACKER, cb)?;
        let setup = &self.core.compute.setup;
        let masked = setup.packing.edge.is_some() && setup.edge_of_init && setup.stale_edge;
        let (label, call) = match (setup.layout, layout) {
            (Layout::Tiles, Layout::Tiles)
                if masked && setup.operation.field(0) as u32 != Operation::REDUCE =>
            {
                ("still keeps only a reduction's edge", "reduce_uninit()".into())
            }
            (held, _) if held == layout => return Ok(()),
            (Layout::Tilized, _) => {
                ("is still set up to tilize", format!("tilize_uninit(input, {cb})"))
            }
            (Layout::Rows, _) => {
                ("is still set up to untilize", format!("pack_untilize_uninit({cb})"))
            }
            (_, Layout::Rows) => {
                ("is not set up to untilize", format!("pack_untilize_dest_init<...>({cb})"))
            }
            _ => ("is not set up to tilize", format!("tilize_init(input, tiles, {cb})")),
        };
        let (label, help) =
            (format!("the packer {label}"), format!("insert `{call};` before this"));
        self.broke(Code::ComputeInit, Breach::new("packs with another set-up", label, help))
    }
}
