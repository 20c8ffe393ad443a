//! What is multiplied, how it is cut up, and the program that follows from the two.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Buffer, Error, Fidelity, Format, Kernel, Program, Result,
    ops::{checks, sources},
};

pub const TILE: usize = 32;
pub const FLOATS: [Format; 4] = [Format::Bf16, Format::F32, Format::Bfp8, Format::Bfp4];
/// Registers of 32 bits, when the packer works on one half while math has the other.
const HALF_OF_THE_REGISTERS: usize = 4;
/// Kernels count pages in 32 bits.
const MOST_TILES: usize = 1 << 30;

/// How a [`Matmul`](super::Matmul) or a [`Gemv`](crate::ops::Gemv) is cut up. Lengths are in tiles,
/// and pairs are rows and columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Blocking {
    /// How many panels of nearly equal size each matrix of C is cut into.
    pub panels: [usize; 2],
    /// The part of a panel that is in the registers at once.
    pub block: [usize; 2],
    /// How far along k one read goes.
    pub step: usize,
    /// How many cores share a panel, each with a part of k.
    pub split: usize,
    /// The rectangle of cores that share A and B by multicast, if there is one.
    pub lattice: Option<[usize; 2]>,
    /// Whether a core's rows of A stay in its L1 from one panel to the next.
    pub keeps_left: bool,
    /// What the writer reads.
    pub movers: Movers,
    /// The kernel, if it is one that only a GPU has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) gpu: Option<Gpu>,
    /// For the kernel in true f32 or f64, the steps that its buffers hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) vector_depth: Option<usize>,
}

impl Blocking {
    /// With each core working alone, and the reader reading everything.
    pub(super) fn plain(panels: [usize; 2], block: [usize; 2], step: usize) -> Self {
        Self {
            panels,
            block,
            step,
            split: 1,
            lattice: None,
            keeps_left: false,
            movers: Movers::Reader,
            gpu: None,
            vector_depth: None,
        }
    }
}

/// A GPU's kernel, and the stages of its ring. The stored names are those of version 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gpu {
    #[serde(rename = "fragments")]
    Gemv(usize),
    #[serde(rename = "blocks")]
    Matmul(usize),
}

/// What a plan may use.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    pub cores: usize,
    pub grid_columns: usize,
    pub l1_bytes: usize,
    /// Whether sums can be added up in L1, and so need not stay in the registers.
    pub packer_adds: bool,
    /// Whether the kernels are emulated, so that the best guess is the quickest to emulate.
    pub emulated: bool,
    pub gpu: bool,
}

/// How the reading is shared. A card's DRAM needs both NoCs to reach its full speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Movers {
    /// The reader reads everything.
    Reader,
    /// The writer reads A.
    OneEach,
    /// The writer reads A, and every fourth step of B.
    Both,
    /// The writer reads A and every fifth step of B, and has room to run ahead. A packed B is read a
    /// tile at a time, since long packets from several banks block each other.
    BothByTile,
}

impl Movers {
    /// If the writer has a share of B, it reads the last of every so many steps.
    pub(super) fn period(self) -> Option<usize> {
        match self {
            Self::Reader | Self::OneEach => None,
            Self::Both => Some(4),
            Self::BothByTile => Some(5),
        }
    }
}

/// Everything about a product but its operands' addresses.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub name: &'static str,
    pub batches: Option<usize>,
    pub m: usize,
    pub k: usize,
    pub n: usize,
    /// The rows of a stored tile of A, of B and of C.
    pub heights: [u32; 3],
    pub left: Format,
    pub right: Format,
    pub output: Format,
    /// Naming one asks for the matrix unit.
    pub fidelity: Option<Fidelity>,
    pub transposes: [bool; 2],
    pub alpha: f64,
    pub beta: f64,
    /// If B is packed, the tiles of one of its pages.
    pub strip: Option<usize>,
    /// Whether beta multiplies a bias, and not C.
    pub bias: bool,
}

impl Problem {
    pub fn new(name: &'static str, [m, k, n]: [usize; 3]) -> Self {
        Self {
            name,
            batches: None,
            m,
            k,
            n,
            heights: [TILE as u32; 3],
            left: Format::Bf16,
            right: Format::Bf16,
            output: Format::Bf16,
            fidelity: None,
            transposes: [false; 2],
            alpha: 1.0,
            beta: 0.0,
            strip: None,
            bias: false,
        }
    }

    /// Whether it is computed in true f32 or f64, and not on the matrix unit.
    pub fn uses_vectors(&self) -> bool {
        self.fidelity.is_none()
            && [Format::F32, Format::F64].contains(&self.output)
            && [self.left, self.right] == [self.output; 2]
    }

    /// The rows of a tile of C. On the matrix unit, A's tiles have as many.
    pub fn height(&self) -> u32 {
        self.heights[2]
    }

    /// Refuses what no target can compute, and rounds alpha and beta to the format of the sums.
    pub fn checked(mut self) -> Result<Self> {
        self.check_formats()?;
        self.check_size()?;
        let sums = if self.output == Format::F64 { Format::F64 } else { Format::F32 };
        self.alpha = checks::scalar("alpha", self.alpha, sums)?;
        self.beta = checks::scalar("beta", self.beta, sums)?;
        Ok(self)
    }

    fn check_formats(&self) -> Result<()> {
        let formats @ [left, right, output] = [self.left, self.right, self.output];
        let Some(format) = formats.iter().find(|format| !FLOATS.contains(format)) else {
            return Ok(());
        };
        let problem = match format {
            _ if self.uses_vectors() => return Ok(()),
            Format::F64 if self.fidelity.is_some() => {
                "the matrix unit has no f64; name neither tf32 nor a fidelity, or use f32".into()
            }
            Format::F64 => format!(
                "the operands are {left} and {right}, and the result is {output}; a {} in f64 \
                 needs all three in f64",
                self.name
            ),
            _ => format!(
                "a {} cannot compute in {format}; use f64, f32, bf16, bfp8 or bfp4",
                self.name
            ),
        };
        Err(Error::shape(problem))
    }

    fn check_size(&self) -> Result<()> {
        let [m, k, n] = self.stored_tiles().map(|tiles| tiles.max(1));
        let largest = m.saturating_mul(k.max(n)).max(k.saturating_mul(n));
        if largest.saturating_mul(self.count().max(1)) > MOST_TILES {
            let Self { m, k, n, .. } = self;
            return Err(Error::shape(format!(
                "a product of {m} x {k} by {k} x {n} has an operand of over {MOST_TILES} tiles; \
                 multiply it in parts"
            )));
        }
        Ok(())
    }

    /// Names its tuning records. Stored ones are found only while this text stays the same.
    pub fn key(&self) -> String {
        let Self { name, batches, m, k, n, left, right, output, transposes, strip, bias, .. } =
            self;
        let (alpha, beta) = (self.alpha as f32, self.beta as f32);
        let arithmetic = match self.uses_vectors() {
            true => format!("heights: {:?}", self.heights),
            false => format!("fidelity: {:?}", self.fidelity.unwrap_or_default()),
        };
        format!(
            "Problem {{ name: {name:?}, batches: {batches:?}, m: {m}, k: {k}, n: {n}, height: {}, \
             left: {left:?}, right: {right:?}, output: {output:?}, {arithmetic}, \
             transposes: {transposes:?}, alpha: {alpha:?}, beta: {beta:?}, strip: {strip:?}, \
             bias: {bias} }}",
            self.height()
        )
    }

    /// The matrices of C.
    pub fn count(&self) -> usize {
        self.batches.unwrap_or(1)
    }

    pub fn stored_tiles(&self) -> [usize; 3] {
        [self.m, self.k, self.n].map(|length| length.div_ceil(TILE))
    }

    /// M, K and N in tiles. With an alpha of 0 there is nothing to sum, so A and B are not read.
    pub fn tiles(&self) -> [usize; 3] {
        let [m, k, n] = self.stored_tiles();
        [m, if self.alpha == 0.0 { 0 } else { k }, n]
    }

    pub fn patience(&self) -> Duration {
        let lengths = self.tiles().into_iter().chain([self.count()]);
        let products = lengths.fold(1_u64, |all, tiles| all.saturating_mul(tiles.max(1) as u64));
        Duration::from_secs(60) + Duration::from_micros(products.saturating_mul(200))
    }

    fn addend(&self) -> Format {
        if self.bias { Format::F32 } else { self.output }
    }

    /// The bytes of a tile of A or C, which may be short, in a format.
    pub fn bytes(&self, format: Format) -> usize {
        format.short_tile_bytes(self.height()) as usize
    }

    /// The rows and columns of the largest panel.
    pub fn panel(&self, blocking: &Blocking) -> [usize; 2] {
        let ([m, _, n], [down, across]) = (self.tiles(), blocking.panels);
        [m.div_ceil(down).max(1), n.div_ceil(across).max(1)]
    }

    pub fn steps(&self, blocking: &Blocking) -> usize {
        self.tiles()[1].div_ceil(blocking.split).div_ceil(blocking.step)
    }

    /// Whether a panel's sums never leave the registers before they are complete.
    pub fn holds(&self, blocking: &Blocking) -> bool {
        self.steps(blocking) <= 1 || (self.panel(blocking) == blocking.block && !self.transposes[0])
    }

    /// Whether they then are C.
    pub fn is_direct(&self, blocking: &Blocking) -> bool {
        let plain = (self.alpha, self.beta, blocking.split) == (1.0, 0.0, 1);
        plain && self.holds(blocking) && self.steps(blocking) > 0
    }

    /// The index, pages, format and tile height of each buffer that `handlers.h` names and this uses.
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
        let turned = if self.left == Format::F32 { Format::F32 } else { Format::Bf16 };
        let all = [
            (0, left_items * rows * step, self.left, height),
            (1, 2 * step * columns, self.right, 32),
            (2, writers_items * step * columns, self.right, 32),
            (3, when(self.beta != 0.0, 2 * block), self.addend(), height),
            (4, (blocking.split - 1) * rows * columns, Format::F32, height),
            (16, 2 * block, self.output, height),
            (24, when(!self.is_direct(blocking), rows * columns), Format::F32, height),
            (25, when(self.transposes[0], rows * step), turned, height),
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

    /// The program's arguments, in the order of `Plan` in `handlers.h`.
    fn words(&self, blocking: &Blocking, cores: usize, grid_columns: usize) -> Vec<usize> {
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

    /// The program for a Tensix.
    pub fn program(&self, blocking: &Blocking, cores: usize, columns: usize) -> Result<Program> {
        let mut program = Program::builder(self.name)
            .kernels(sources::kernels("matmul"))
            .cores(0..cores)
            .fidelity(self.fidelity.unwrap_or_default())
            .fp32_accumulate(true)
            .full_sync(blocking.block[0] * blocking.block[1] > HALF_OF_THE_REGISTERS)
            .page_accessor(Kernel::Reader, 64)
            .page_accessor(Kernel::Writer, 64);
        for (index, pages, format, height) in self.buffers(blocking) {
            let buffer = Buffer::tiles(index, pages, format).tile_rows(height);
            let whole = format == Format::F32 && [3, 4, 24].contains(&index);
            program = program.buffer(if whole { buffer.unpack_to_registers() } else { buffer });
        }
        for _ in 0..blocking.lattice.map_or(0, |_| 4) {
            program = program.semaphore(0);
        }
        let words = self.words(blocking, cores, columns);
        Kernel::ALL.into_iter().fold(program, |all, kernel| all.args(kernel, &words[..])).build()
    }
}

/// The bits of an element, without block float's shared exponent.
pub fn element_bits(format: Format) -> usize {
    match format.element_bytes() {
        Some(bytes) => 8 * bytes as usize,
        None if format == Format::Bfp4 => 4,
        None => 8,
    }
}
