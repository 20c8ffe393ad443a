//! What the start-up, the inits and the format switches have told the unpacker, the matrix unit and
//! the packer.

use komorebi_faults::PackLayout;
use komorebi_tile::Format;

use super::{access::CallSite, constants::Constants};
use crate::math::{Binary, Broadcast, Pool, ReduceDim};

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
    pub const NOTHING: Self = Self(9);
    pub const TRANSPOSE_REGISTER: Self = Self(10);

    fn field(self, index: u32) -> usize {
        (self.0 >> (8 * index) & 0xFF) as usize
    }

    pub fn is_reduction(self) -> bool {
        self.field(0) == 7
    }

    /// Whether it only moves a tile to a register.
    pub fn is_copy(self) -> bool {
        matches!(self.field(0), 4..=6 | 8)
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

    /// The name of its init in C++.
    pub fn init(self) -> String {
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
            (10, ..) => "transpose_dest_init".into(),
            _ => "tilize_init".into(),
        }
    }
}

pub fn dimension(code: u32) -> ReduceDim {
    [ReduceDim::Row, ReduceDim::Column, ReduceDim::Scalar][code as usize % 3]
}

/// What the packer does besides converting.
#[derive(Clone, Copy, Debug, Default)]
pub struct Packing {
    pub accumulate: bool,
    /// The limits of [`Tile::rectify`](crate::math::Tile::rectify).
    pub relu: Option<(f32, f32)>,
    pub edge: Option<ReduceDim>,
}

#[derive(Debug, Default)]
pub struct Setup {
    pub started: bool,
    /// None before the start-up, and after a switch to a buffer that does not exist.
    pub formats: [Option<Format>; 3],
    pub operation: Operation,
    /// The last init's `transpose`, `acc_to_dest` or block width. For a reduction, whether only
    /// the scaler's first face counts. For a matmul, bit 1 says that its block is taller than wide.
    pub option: u32,
    /// The rows of a face that each source register is set up for, or 0 if that is not known.
    pub face_rows: [u8; 2],
    /// The rows of the tiles in the last init's first two buffers, or 0 if that is not known.
    pub init_rows: [u8; 2],
    /// The last `tilize_init`.
    pub tilize_init: CallSite,
    /// Math has acquired the registers since the start-up.
    pub has_worked: bool,
    pub constants: Constants,
    /// The tiles that a matmul skips between the columns of its right operand.
    pub skipped_columns: u32,
    pub layout: PackLayout,
    /// The registers that each pack takes after the one that it names.
    pub further_packs: u32,
    pub packing: Packing,
    /// The edge mask is `reduce_init`'s, and the registers have held no reduction since acquire.
    pub stale_edge: bool,
    pub edge_of_init: bool,
    /// The unpacker has done nothing since it changed a format, so a second change is quick.
    pub drained: bool,
}

impl Default for Operation {
    fn default() -> Self {
        Self::NOTHING
    }
}
