//! The candidates for true f32 and f64. Their kernels are `device-kernels/ops/gemm`.

use komorebi_tile::{FACE, TILE};

use super::{
    capacity::{Blocks, Capacity},
    operands::Operands,
    problem::{Blocking, Problem},
};
use crate::{
    Buffer, Command, Kernel, ProgramBuilder,
    ops::{
        Candidate,
        formats::{cpp_type, element_bytes},
        resources::{PerProcessor, Resources},
        skeleton,
    },
};

mod kernel {
    crate::handlers!("device-kernels/ops/gemm/handlers.h");
}

/// The steps that the buffers of A and B should hold, the best first. The emulator runs a core's
/// kernels in turns, so there double buffering would only shrink the blocks.
const DEPTHS: PerProcessor<&[usize]> = PerProcessor { tensix: &[], host: &[1], gpu: &[2, 1] };
/// The side, in tiles, of the panel for which a step's length is chosen.
const TYPICAL_PANEL: usize = 8;
/// The largest panel that is considered, in rows and columns of tiles.
const MAX_PANEL: [usize; 2] = [16, 128];
/// The most tiles along k in a step.
const MAX_STEP: usize = 64;
/// Bringing a tile into L1 takes about this share of the time of one product of whole tiles.
const COPY_COST: f64 = 0.7;

/// Where the tiles of A or B are in DRAM, and those of its block in L1.
struct Operand {
    /// The rows of a stored tile.
    height: usize,
    /// Whether k runs along the rows of a stored tile.
    k_along_rows: bool,
    /// Its length in tiles along m or n.
    outer_tiles: usize,
}

impl Operand {
    fn both(problem: &Problem) -> [Self; 2] {
        let ([m, _, n], [a, b, _]) = (problem.stored_tiles(), problem.heights.map(|h| h as usize));
        [
            Self { height: a, k_along_rows: !problem.transposes[0], outer_tiles: m },
            Self { height: b, k_along_rows: problem.transposes[1], outer_tiles: n },
        ]
    }

    fn tile_elements(&self) -> usize {
        self.height * TILE
    }

    /// The elements from one row or column of tiles of a block to the next. The extra face lets
    /// kernels take a whole face at the start of a short one, and keeps the lines from falling into
    /// the same sets of a cache.
    fn line_elements(&self, step: usize) -> usize {
        step * self.tile_elements() + FACE * FACE
    }

    /// The distances along the outer axis and along k: between its tiles in DRAM in pages, and
    /// then in elements between the tiles of a block, and between the faces of a tile.
    fn strides(&self, problem: &Problem, step: usize) -> [[usize; 2]; 3] {
        let (next_row, next_column) = (2 * FACE * FACE, self.height.min(FACE) * FACE);
        let tiles = [self.line_elements(step), self.tile_elements()];
        match self.k_along_rows {
            true => [[problem.stored_tiles()[1], 1], tiles, [next_row, next_column]],
            false => [[1, self.outer_tiles], tiles, [next_column, next_row]],
        }
    }
}

/// The least that panels and steps of this size need.
fn needs(problem: &Problem, panel: [usize; 2], step: usize, depth: usize) -> Blocks {
    let transposed_columns = (panel[1] * TILE).min(problem.n.next_multiple_of(FACE)).max(FACE);
    Blocks { panel, step, depth, transposed_columns, adds: problem.beta != 0.0 }
}

/// The index, pages and bytes of a page of each buffer.
fn buffers(problem: &Problem, blocks: &Blocks) -> [(u32, usize, usize); 6] {
    let Blocks { panel: [rows, columns], step, depth, transposed_columns, adds } = *blocks;
    let [left, right] = Operand::both(problem);
    let output_row = columns * problem.height() as usize * TILE;
    let (right_pages, right_page) = match problem.strip {
        Some(_) => (depth * step, columns * right.tile_elements()),
        None => (depth, columns * right.line_elements(step)),
    };
    [
        (kernel::LEFT, depth, rows * left.line_elements(step)),
        (kernel::RIGHT, right_pages, right_page),
        (kernel::ADDEND, usize::from(adds) * rows.min(2), output_row),
        (kernel::OUTPUT, rows.min(2), output_row),
        (kernel::SUMS, 1, rows * output_row),
        (kernel::TRANSPOSED, problem.transposes[1].into(), transposed_columns * step * TILE),
    ]
    .map(|(index, pages, elements)| (index, pages, elements * element_bytes(problem.output)))
}

fn l1_bytes(problem: &Problem, blocks: &Blocks) -> usize {
    buffers(problem, blocks).iter().map(|(_, pages, bytes)| pages * bytes).sum()
}

/// Whether they fit the program that it must run on, or with none the target's L1.
fn fits(problem: &Problem, resources: &Resources, needs: &Blocks) -> bool {
    match problem.capacity {
        None => l1_bytes(problem, needs) <= resources.l1_bytes,
        Some(Capacity::Vectors(ours)) => {
            (0..2).all(|axis| needs.panel[axis] <= ours.panel[axis])
                && (needs.transposed_columns <= ours.transposed_columns || !problem.transposes[1])
                && (ours.adds || !needs.adds)
                && needs.depth == ours.depth
        }
        Some(_) => false,
    }
}

/// The most tiles along k in a step. They decide the order of the sums, so they must not depend on
/// the core count.
fn longest_step(problem: &Problem, resources: &Resources, depth: usize) -> usize {
    if let Some(Capacity::Vectors(blocks)) = problem.capacity {
        return blocks.step;
    }
    let [m, _, n] = problem.tiles().map(|tiles| tiles.max(1));
    let panel = [m.min(TYPICAL_PANEL), problem.strip.unwrap_or(n.min(TYPICAL_PANEL))];
    let bytes = |step| l1_bytes(problem, &needs(problem, panel, step, depth));
    (resources.l1_bytes * 3 / 8 / (bytes(1) - bytes(0))).clamp(1, MAX_STEP)
}

/// The columns of a panel of a packed B, which is a whole strip if the program has room for one.
fn strip_panel(problem: &Problem) -> Option<usize> {
    let strip = problem.strip?;
    let room = match problem.capacity {
        Some(Capacity::Vectors(blocks)) => blocks.panel[1],
        _ => strip,
    };
    (1..=room).rfind(|&columns| strip.is_multiple_of(columns))
}

/// They differ only in their cores.
pub fn candidates(
    problem: &Problem,
    resources: &Resources,
    cores: Option<usize>,
) -> Vec<Candidate<Blocking>> {
    /// Fewer products of tiles are not worth another core.
    const LEAST_PRODUCTS: PerProcessor<usize> = PerProcessor { tensix: 1, host: 16, gpu: 1 };
    let [m, k, n] = problem.tiles();
    let products = (problem.count() * m * n).saturating_mul(k.max(1));
    let pieces = problem.count() * m * n.div_ceil(problem.strip.unwrap_or(1));
    let pieces = pieces.min(products / resources.tuning(LEAST_PRODUCTS));
    let counts = cores.map_or_else(|| resources.vector_core_counts(pieces), |cores| vec![cores]);
    let on =
        |cores| Some(Candidate::new("vectors", cores, blocking(problem, &resources.on(cores))?));
    counts.into_iter().filter_map(on).collect()
}

/// The panels that should keep the busiest core the least time, if any fit.
fn blocking(problem: &Problem, resources: &Resources) -> Option<Blocking> {
    let [m, k, n] = problem.tiles().map(|tiles| tiles.max(1));
    let widths = strip_panel(problem).map_or(1..=n.min(MAX_PANEL[1]), |width| width..=width);
    let share_of_rows = problem.m.clamp(1, TILE) as f64 / TILE as f64;
    let time = |&[rows, columns]: &[usize; 2]| {
        let panels = problem.count() * m.div_ceil(rows) * n.div_ceil(columns);
        let copies = rows as f64 * share_of_rows + columns as f64;
        let panel = (rows * columns) as f64 * share_of_rows + COPY_COST * copies;
        panels.max(1).div_ceil(resources.cores) as f64 * panel
    };
    resources.tuning(DEPTHS).iter().find_map(|&depth| {
        let step = k.div_ceil(k.div_ceil(longest_step(problem, resources, depth)));
        let fitting = (1..=m.min(MAX_PANEL[0])).flat_map(|rows| {
            let panels = widths.clone().map(move |columns| [rows, columns]);
            panels.take_while(move |&panel| {
                fits(problem, resources, &needs(problem, panel, step, depth))
            })
        });
        let [rows, columns] = fitting.min_by(|a, b| time(a).total_cmp(&time(b)))?;
        let panels = [m.div_ceil(rows), n.div_ceil(columns)];
        Some(Blocking { vector_depth: Some(depth), ..Blocking::plain(panels, [1, 1], step) })
    })
}

/// The buffers of a blocking's program. Where L1 allows, they are the same for any k, and with or
/// without a bias.
pub fn capacity(
    problem: &Problem,
    resources: &Resources,
    blocking: &Blocking,
    depth: usize,
) -> Blocks {
    let [rows, columns] = problem.panel(blocking);
    let panel = [rows, strip_panel(problem).unwrap_or(columns)];
    let needs = needs(problem, panel, blocking.step, depth);
    let adds = needs.adds || problem.strip.is_some();
    let steps = [longest_step(problem, resources, depth).max(needs.step), needs.step];
    let roomier =
        steps.map(|step| Blocks { step, transposed_columns: panel[1] * TILE, adds, ..needs });
    roomier.into_iter().find(|blocks| fits(problem, resources, blocks)).unwrap_or(needs)
}

pub fn program(problem: &Problem, blocks: &Blocks) -> ProgramBuilder {
    let (format, buffers) = (problem.output, buffers(problem, blocks));
    let mut program =
        skeleton::program(problem.name, "gemm", (format, problem.transposes, buffers))
            .vectors(true)
            .kernel_define(Kernel::Compute, "REAL_TYPE", cpp_type(format))
            .compile_args(Kernel::Compute, problem.transposes.map(usize::from));
    for (index, pages, bytes) in buffers {
        let make = |pages| Buffer::tiles(index, pages, format).page_bytes(bytes);
        program = program.buffer(skeleton::buffer(pages, make));
    }
    program
}

pub fn command(
    problem: &Problem,
    (blocks, blocking): (&Blocks, &Blocking),
    Operands { a, b, c, addend, batch_pages: [a_batch, b_batch] }: Operands<'_>,
) -> Command {
    let word = |size: usize| size as u32;
    let [m, k, n] = problem.tiles().map(word);
    let [last_rows, last_depth, last_columns] = problem.last_tiles().map(word);
    let [[left_stored, left_tiles, left_faces], [right_stored, right_tiles, right_faces]] =
        Operand::both(problem).map(|it| it.strides(problem, blocking.step).map(|it| it.map(word)));
    let is_packed = problem.strip.is_some();
    Command::from(kernel::Matmul {
        a,
        b,
        c,
        addend,
        product_factor: problem.alpha,
        addend_factor: problem.beta,
        batches: word(problem.matrices_to_make()),
        a_batch,
        b_batch,
        m,
        k,
        n,
        last_rows,
        last_depth,
        last_columns,
        element_bytes: word(element_bytes(problem.output)),
        output_height: problem.height(),
        face_rows: word(problem.m.clamp(1, FACE).next_power_of_two()),
        strip: word(problem.strip.unwrap_or(0)),
        strip_panel: word(strip_panel(problem).unwrap_or(0)),
        down: word(blocking.panels[0]),
        across: word(blocking.panels[1]),
        step: word(blocking.step),
        right_pages: word(if is_packed { blocks.step } else { 1 }),
        left_stored,
        right_stored,
        left_tiles,
        // A page of a packed B has one tile along k for each column.
        right_tiles: if is_packed { [word(TILE * TILE), 0] } else { right_tiles },
        left_faces,
        right_faces,
        adds: problem.beta != 0.0,
        adds_bias: problem.bias,
    })
}
