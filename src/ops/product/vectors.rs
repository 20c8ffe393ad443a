//! The candidates for true f32 and f64. Their kernels are `device-kernels/ops/gemm`.

use komorebi_tile::{FACE, TILE};

use super::problem::{Blocking, Problem};
use crate::{
    Buffer, Kernel, ProgramBuilder,
    ops::{
        Candidate,
        formats::{cpp_type, element_bytes},
        resources::{PerProcessor, Resources},
        skeleton,
    },
};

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

    /// `Operand` in `handlers.h`.
    fn program_args(&self, problem: &Problem, tiles_in_block: [usize; 2]) -> Vec<usize> {
        let (next_row, next_column) = (2 * FACE * FACE, self.height.min(FACE) * FACE);
        let (pages, within_tile) = match self.k_along_rows {
            true => ([problem.stored_tiles()[1], 1], [next_row, next_column]),
            false => ([1, self.outer_tiles], [next_column, next_row]),
        };
        let tile_bytes = self.tile_elements() * element_bytes(problem.output);
        [&[tile_bytes][..], &pages, &tiles_in_block, &within_tile].concat()
    }
}

/// The index, pages and bytes of a page of each buffer that `handlers.h` names.
fn buffers(
    problem: &Problem,
    [rows, columns]: [usize; 2],
    step: usize,
    depth: usize,
) -> [(u32, usize, usize); 6] {
    let [left, right] = Operand::both(problem);
    let output_row = columns * problem.height() as usize * TILE;
    let (right_pages, right_page) = match problem.strip {
        Some(strip) => (depth * step, strip * right.tile_elements()),
        None => (depth, columns * right.line_elements(step)),
    };
    let transposed_columns = (columns * TILE).min(problem.n.next_multiple_of(FACE)).max(FACE);
    [
        (0, depth, rows * left.line_elements(step)),
        (1, right_pages, right_page),
        (3, usize::from(problem.beta != 0.0) * rows.min(2), output_row),
        (16, rows.min(2), output_row),
        (24, 1, rows * output_row),
        (25, problem.transposes[1].into(), transposed_columns * step * TILE),
    ]
    .map(|(index, pages, elements)| (index, pages, elements * element_bytes(problem.output)))
}

fn l1_bytes(problem: &Problem, panel: [usize; 2], step: usize, depth: usize) -> usize {
    buffers(problem, panel, step, depth).iter().map(|(_, pages, bytes)| pages * bytes).sum()
}

/// The tiles along k in a step. They decide the order of the sums, so they must not depend on the
/// core count.
fn step(problem: &Problem, resources: &Resources, depth: usize) -> usize {
    let [m, k, n] = problem.tiles().map(|tiles| tiles.max(1));
    let panel = [m.min(TYPICAL_PANEL), problem.strip.unwrap_or(n.min(TYPICAL_PANEL))];
    let each_tile = l1_bytes(problem, panel, 1, depth) - l1_bytes(problem, panel, 0, depth);
    let longest = (resources.l1_bytes * 3 / 8 / each_tile).clamp(1, MAX_STEP);
    k.div_ceil(k.div_ceil(longest))
}

/// They differ only in their cores.
pub fn candidates(
    problem: &Problem,
    resources: &Resources,
    cores: Option<usize>,
) -> Vec<Candidate<Blocking>> {
    let [m, _, n] = problem.tiles();
    let pieces = problem.count() * m * n.div_ceil(problem.strip.unwrap_or(1));
    let counts = cores.map_or_else(|| resources.vector_core_counts(pieces), |cores| vec![cores]);
    let on =
        |cores| Some(Candidate::new("vectors", cores, blocking(problem, &resources.on(cores))?));
    counts.into_iter().filter_map(on).collect()
}

/// The panels that should keep the busiest core the least time, if any fit L1.
fn blocking(problem: &Problem, resources: &Resources) -> Option<Blocking> {
    let [m, _, n] = problem.tiles().map(|tiles| tiles.max(1));
    let widths = problem.strip.map_or(1..=n.min(MAX_PANEL[1]), |strip| strip..=strip);
    let share_of_rows = problem.m.clamp(1, TILE) as f64 / TILE as f64;
    let time = |&[rows, columns]: &[usize; 2]| {
        let panels = problem.count() * m.div_ceil(rows) * n.div_ceil(columns);
        let copies = rows as f64 * share_of_rows + columns as f64;
        let panel = (rows * columns) as f64 * share_of_rows + COPY_COST * copies;
        panels.max(1).div_ceil(resources.cores) as f64 * panel
    };
    resources.tuning(DEPTHS).iter().find_map(|&depth| {
        let step = step(problem, resources, depth);
        let fitting = (1..=m.min(MAX_PANEL[0])).flat_map(|rows| {
            let panels = widths.clone().map(move |columns| [rows, columns]);
            panels.take_while(move |&panel| {
                l1_bytes(problem, panel, step, depth) <= resources.l1_bytes
            })
        });
        let [rows, columns] = fitting.min_by(|a, b| time(a).total_cmp(&time(b)))?;
        let panels = [m.div_ceil(rows), n.div_ceil(columns)];
        Some(Blocking { vector_depth: Some(depth), ..Blocking::plain(panels, [1, 1], step) })
    })
}

/// The program's arguments, in the order of `Problem` in `handlers.h`.
fn program_args(problem: &Problem, blocking: &Blocking) -> Vec<usize> {
    let ([m, k, n], [left, right]) = (problem.tiles(), Operand::both(problem));
    let last = |length: usize| (length + TILE - 1) % TILE + 1;
    let matrices = if m == 0 || n == 0 { 0 } else { problem.count() };
    let mut words = vec![matrices, m, n, last(problem.m), last(problem.n), k, last(problem.k)];
    words.extend([element_bytes(problem.output), problem.height() as usize]);
    words.extend([(problem.beta != 0.0).into(), problem.bias.into(), problem.strip.unwrap_or(0)]);
    words.extend([blocking.panels[0], blocking.panels[1], blocking.step]);
    let in_lines = |it: &Operand| [it.line_elements(blocking.step), it.tile_elements()];
    words.extend(left.program_args(problem, in_lines(&left)));
    let right_tiles = problem.strip.map_or(in_lines(&right), |_| [right.tile_elements(), 0]);
    words.extend(right.program_args(problem, right_tiles));
    words
}

/// `depth` is the number of steps that the buffers of A and B hold.
pub fn program(problem: &Problem, blocking: &Blocking, depth: usize) -> ProgramBuilder {
    let face_rows = problem.m.clamp(1, FACE).next_power_of_two();
    let [transposes_left, transposes_right] = problem.transposes.map(usize::from);
    let words = program_args(problem, blocking);
    let mut program = skeleton::program(problem.name, skeleton::kernels("gemm"), &words)
        .vectors(true)
        .kernel_define(Kernel::Compute, "REAL_TYPE", cpp_type(problem.output))
        .compile_args(Kernel::Compute, (face_rows, transposes_left, transposes_right));
    let [rows, columns] = problem.panel(blocking);
    let panel = [rows, problem.strip.unwrap_or(columns)];
    for (index, pages, bytes) in buffers(problem, panel, blocking.step, depth) {
        if pages > 0 {
            program = program.buffer(Buffer::tiles(index, pages, problem.output).page_bytes(bytes));
        }
    }
    program
}
