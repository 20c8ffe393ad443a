//! An operator's candidates, and the program of each.

use super::{
    problem::{Cut, OperatorLaunch, OperatorMethod, PANEL_BYTES, Problem, STRIP_BYTES},
    source,
};
use crate::{
    Buffer, Format, Kernel, ProgramBuilder, Result,
    ops::{
        Candidate,
        output::Output,
        resources::{PerProcessor, Resources},
        skeleton::{self, Op},
    },
};

pub(super) mod kernel {
    crate::handlers!("device-kernels/ops/operator/handlers.h");
}

/// Past either of these, unrolled code takes too long to compile.
const MAX_UNROLLED_TERMS: usize = 4096;
const MAX_UNROLLED_ROWS: usize = 1024;
/// The looped kernel takes four strips at a time, and so does unrolled code where it can.
const BLOCK_BYTES: usize = 4 * STRIP_BYTES;

/// How columns are cut into items, which are the parts that a core brings into L1 at once.
#[derive(Clone, Copy)]
struct Tuning {
    /// For each layout, the bytes of an item of B and one of C together, and how many items a
    /// buffer should hold; the best guess first.
    panels: [(usize, usize); 2],
    rows: [(usize, usize); 2],
    /// The most items that a buffer holds where they are smaller than wanted.
    deepest: usize,
    /// The strips that compute takes at once, if it takes several.
    parallel_strips: Option<usize>,
}

/// Each row of an item is a transfer of its own, so rows want the widest items.
const WIDE_ITEMS: Tuning = Tuning {
    panels: [(384 << 10, 2), (96 << 10, 2)],
    rows: [(1400 << 10, 1), (256 << 10, 2)],
    deepest: 8,
    parallel_strips: None,
};
/// A GPU's L1 is small, and with one item in it nothing would be read while that is worked on.
const GPU_ITEMS: [(usize, usize); 2] = [(256 << 10, 2), (48 << 10, 3)];
const TUNING: PerProcessor<Tuning> = PerProcessor {
    tensix: WIDE_ITEMS,
    host: WIDE_ITEMS,
    gpu: Tuning { panels: GPU_ITEMS, rows: GPU_ITEMS, deepest: 1, parallel_strips: Some(16) },
};

impl Problem {
    /// The rows that an item takes in the buffers of B, of the old C, and of C.
    fn buffer_rows(&self) -> [usize; 3] {
        let [m, k] = self.a.shape();
        [if self.a.terms() > 0 { k } else { 0 }, if self.beta != 0.0 { m } else { 0 }, m]
    }

    /// The widest item of at most `bytes` for a method, or else its narrowest.
    fn item_bytes(&self, method: OperatorMethod, bytes: usize, tuning: Tuning) -> usize {
        let fair = bytes / self.buffer_rows().iter().sum::<usize>().max(1);
        let in_blocks = tuning.parallel_strips.is_none() && fair >= BLOCK_BYTES;
        let unit =
            if method == OperatorMethod::Looped || in_blocks { BLOCK_BYTES } else { STRIP_BYTES };
        let units = (fair / unit).max(1);
        let widest = |most: usize| units.min(most / unit);
        match (method, tuning.parallel_strips) {
            (OperatorMethod::Tensix, _) => Format::F32.tile_bytes() as usize,
            _ if self.panels => (unit << units.ilog2()).min(PANEL_BYTES),
            // A multiple of the thread count leaves no thread idle.
            (_, Some(strips)) if units >= strips => {
                unit * (widest(2 * PANEL_BYTES) / strips * strips)
            }
            (_, Some(_)) => unit * units,
            // With an odd number, the rows of a strip fall into different sets of a cache.
            (_, None) => unit * ((widest(4 * PANEL_BYTES) - 1) | 1),
        }
    }

    pub(super) fn cut(&self, resources: &Resources, launch: &OperatorLaunch) -> Cut {
        let in_turn = resources.tuning(TUNING).parallel_strips.is_none();
        let in_blocks = in_turn && launch.item_bytes.is_multiple_of(BLOCK_BYTES);
        let row_pages = launch.method == OperatorMethod::Tensix || (in_turn && !self.panels);
        Cut { row_pages, strips: if in_blocks { BLOCK_BYTES / STRIP_BYTES } else { 1 } }
    }

    /// What is left of L1 for items. A buffer that is not used still has a page, which is at most a
    /// tile.
    fn room(&self, resources: &Resources, method: OperatorMethod) -> usize {
        resources.l1_bytes.saturating_sub(self.table_bytes(method) + 3 * 4096)
    }

    /// All that the target can run and its L1 can hold, the best guess first.
    fn launches(&self, resources: &Resources) -> Vec<OperatorLaunch> {
        let (vectors, tuning) = (resources.vectors, resources.tuning(TUNING));
        let rows: usize = self.buffer_rows().iter().sum();
        let unrolled = vectors
            && (1..=MAX_UNROLLED_TERMS).contains(&self.a.terms())
            && self.a.rows.len() <= MAX_UNROLLED_ROWS;
        let methods = [
            (OperatorMethod::Unrolled, unrolled && !self.a_in_buffer),
            (OperatorMethod::Pattern, unrolled),
            (OperatorMethod::Looped, vectors),
            (OperatorMethod::Tensix, self.format == Format::F32 && !self.panels),
        ];
        let mut launches = Vec::new();
        for (method, _) in methods.into_iter().filter(|&(_, possible)| possible) {
            let room = self.room(resources, method);
            for (bytes, depth) in if self.panels { tuning.panels } else { tuning.rows } {
                let item_bytes = self.item_bytes(method, bytes.min(room / depth), tuning);
                // Small items leave room for more, and a kernel then does more of them in each turn.
                let most = (bytes / item_bytes / rows.max(1)).min(tuning.deepest);
                let depth = if method == OperatorMethod::Tensix { 2 } else { depth.max(most) };
                let depth = depth.min(room / item_bytes / rows.max(1));
                let launch = OperatorLaunch { method, item_bytes, depth };
                let same = |other: &OperatorLaunch| {
                    (other.method, other.item_bytes) == (method, item_bytes)
                };
                if depth > 0 && !launches.iter().any(same) {
                    launches.push(launch);
                }
            }
        }
        launches
    }
}

impl Op for Problem {
    type Launch = OperatorLaunch;

    fn key(&self) -> String {
        let Problem { ref a, n, beta, format, panels, bakes_columns, .. } = *self;
        let mut hasher = blake3::Hasher::new();
        hasher.update(&[panels.into(), bakes_columns.into()]);
        hasher.update(&a.table(beta, size_of::<f64>()));
        let ([m, k], hash) = (a.shape(), &hasher.finalize().to_hex()[..32]);
        format!("operator of {m} x {k} on {n} columns of {format}, {hash}")
    }

    fn operations(&self, resources: &Resources) -> usize {
        // A command may bring more columns than the plan expects, up to all that DRAM holds.
        let [m, k] = self.a.shape();
        let columns = resources.dram_bytes / self.element_bytes() / (m + k + 1);
        (if self.bakes_columns { self.n } else { columns }).saturating_mul(self.a.terms() + m + k)
    }

    fn output(&self) -> Output {
        self.output_for(self.n)
    }

    fn candidates(
        &self,
        resources: &Resources,
        cores: Option<usize>,
    ) -> Result<Vec<Candidate<OperatorLaunch>>> {
        let mut candidates: Vec<Candidate<OperatorLaunch>> = Vec::new();
        for launch in self.launches(resources) {
            let mut name = launch.method.name().to_owned();
            if candidates.iter().any(|earlier| earlier.name == name) {
                name = format!("{name}-{}", launch.item_bytes / self.element_bytes());
            }
            let items = self.row_bytes(self.n).div_ceil(launch.item_bytes);
            let counts = match (cores, launch.method) {
                (Some(cores), _) => vec![cores],
                (None, OperatorMethod::Tensix) => vec![items.clamp(1, resources.cores)],
                (None, _) => resources.vector_core_counts(items),
            };
            candidates.extend(counts.into_iter().map(|cores| Candidate::new(&name, cores, launch)));
        }
        Err(resources.unsupported(match (resources.vectors, self.format) {
            _ if !candidates.is_empty() => return Ok(candidates),
            (false, Format::F64) => "an operator in f64, since it has no vectors; use f32".into(),
            (false, _) if self.panels => {
                "an operator on panels, since it has no vectors; use rows".into()
            }
            _ => format!(
                "an operator of shape {:?} with {} entries, which does not fit in L1; use a Matmul",
                self.a.shape(),
                self.a.terms()
            ),
        }))
    }

    fn adopt(
        &self,
        resources: &Resources,
        candidate: &Candidate<OperatorLaunch>,
    ) -> Option<Candidate<OperatorLaunch>> {
        let launch @ OperatorLaunch { method, item_bytes, depth } = candidate.launch;
        let launches = self.launches(resources);
        let unit = if method == OperatorMethod::Looped { BLOCK_BYTES } else { STRIP_BYTES };
        let bytes = item_bytes
            .checked_mul(depth)?
            .checked_mul(self.buffer_rows().iter().sum::<usize>().max(1))?;
        // Vectors take an item of any width that fits.
        let suits = method != OperatorMethod::Tensix
            && launches.iter().any(|own| own.method == method)
            && item_bytes.is_multiple_of(unit)
            && (PANEL_BYTES.is_multiple_of(item_bytes) || !self.panels)
            && (1..=self.room(resources, method)).contains(&bytes);
        (suits || launches.contains(&launch)).then(|| candidate.clone())
    }

    fn program(&self, resources: &Resources, launch: &OperatorLaunch) -> ProgramBuilder {
        let OperatorLaunch { method, item_bytes, depth } = *launch;
        let (tensix, table_bytes) = (method == OperatorMethod::Tensix, self.table_bytes(method));
        let cut = self.cut(resources, launch);
        let compute = source::compute(self, launch, cut);
        let [m, k] = self.a.shape();
        let flags = [self.panels, cut.row_pages, self.beta != 0.0].map(usize::from);
        let shape = [&[m, k, self.a.terms(), item_bytes, table_bytes], &flags[..]].concat();
        let key = (blake3::hash(compute.as_bytes()), self.format, &shape, depth);
        let program = skeleton::program("operator", "operator", key)
            .kernels(skeleton::kernels("operator").source(Kernel::Compute, compute));
        let mut program = Kernel::ALL
            .into_iter()
            .fold(program, |program, kernel| program.args(kernel, &*shape))
            .vectors(!tensix)
            .fp32_accumulate(tensix)
            .buffer(Buffer::tiles(kernel::TABLE, 1, Format::F32).page_bytes(table_bytes.max(64)));
        for (index, rows) in
            [kernel::INPUT, kernel::OLD, kernel::OUTPUT].into_iter().zip(self.buffer_rows())
        {
            let tiles = Buffer::tiles(index, (depth * rows).max(1), self.format);
            program = program.buffer(match tensix {
                true if index == kernel::OUTPUT => tiles,
                true => tiles.unpack_to_registers(),
                false if cut.row_pages && rows > 0 => tiles.page_bytes(item_bytes),
                false => Buffer::tiles(index, depth, self.format)
                    .page_bytes((rows * item_bytes).max(STRIP_BYTES)),
            });
        }
        program
    }
}
