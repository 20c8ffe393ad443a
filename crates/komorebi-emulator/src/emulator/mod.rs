//! An emulated card: what it holds, and making one.

mod device;
mod line;

use std::{
    collections::BTreeMap,
    num::NonZero,
    sync::{
        Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicU64, AtomicUsize},
    },
    thread,
};

use komorebi_device::{
    Capability, CoreGroup, Description, DeviceError, Grid, Print, Report, ThreadSpec,
};
use komorebi_worker::channel::Interrupt;
use komorebi_worker::protocol::{
    Code, L1Block, Notice, Settings,
    layout::{self, BANKS, L1_BYTES, L1_FREE, MAX_COLUMNS, MAX_ROWS},
};

use crate::{
    Options,
    compiler::{Compiled, Compiler},
    launch,
    memory::{Ledger, Memory},
    symbols,
};
use line::Line;

const MOST_THREADS: usize = 256;

/// An emulated card. Each is a machine of its own.
#[derive(Debug)]
pub struct Emulator {
    description: Description,
    settings: Settings,
    poison_dram: bool,
    /// The core whose kernels gdb is shown.
    gdb: Option<u32>,
    memory: Memory,
    /// Found at the first compile, so that tensors work without one.
    compiler: OnceLock<Compiler>,
    line: Mutex<Line>,
    /// Threads that want the line and are not waiting for kernels.
    contenders: AtomicUsize,
    interrupt: Interrupt,
    /// Taken after the line, and never held for long.
    books: Mutex<Books>,
    clock: AtomicU64,
}

#[derive(Debug)]
struct Books {
    dram: Ledger,
    /// What the launch has yet to be told; `None` without one.
    notes: Option<Vec<Notice>>,
    prints: Vec<Print>,
    /// What the SDK has taken of L1, by address.
    blocks: BTreeMap<u32, L1Block>,
    warnings: Vec<Report>,
}

impl Books {
    /// Keeps a warning for the SDK to take.
    fn warn(&mut self, report: Report) {
        let site = report.labels.first().and_then(|label| label.site.as_ref());
        // An op's page states its accuracy, and its user cannot change its kernels.
        if !site.is_some_and(|site| symbols::is_our_kernel(&site.file)) {
            self.warnings.push(report);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn describe(grid: Grid, dram_bytes: u64) -> Description {
    let half = if grid.columns > 7 { grid.columns.div_ceil(2) } else { grid.columns };
    Description {
        grid,
        panels: [0..half, half..grid.columns].into_iter().filter(|run| !run.is_empty()).collect(),
        noc_x: (0..grid.columns).map(layout::noc_x).collect(),
        noc_y: (0..grid.rows).map(layout::noc_y).collect(),
        dispatcher_noc: layout::noc(grid.cores(), grid.columns, grid.rows),
        l1: L1_FREE..L1_BYTES,
        dram_banks: BANKS,
        dram_bytes,
        capabilities: vec![
            Capability::ModelledTime,
            Capability::SourceReports,
            Capability::KernelPrints,
            Capability::Threads,
            Capability::Vectors,
            Capability::PackerAccumulation,
            Capability::ShortTiles,
        ],
    }
}

impl Emulator {
    /// Makes a machine. Its worker starts when there is something to do.
    pub fn open(options: &Options) -> Result<Self, DeviceError> {
        let grid = options.grid.unwrap_or(Grid::new(12, 10));
        if !(1..=MAX_COLUMNS).contains(&grid.columns) || !(1..=MAX_ROWS).contains(&grid.rows) {
            let reason = format!("its grid is from 1x1 to {MAX_COLUMNS}x{MAX_ROWS}, not {grid}");
            return Err(DeviceError::Unavailable { reason });
        }
        let cpus = || thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
        let threads = options.threads.unwrap_or_else(cpus);
        if !(1..=MOST_THREADS).contains(&threads) {
            let reason = format!("it runs on 1 to {MOST_THREADS} threads, not {threads}");
            return Err(DeviceError::Unavailable { reason });
        }
        if let Some(core) = options.gdb.filter(|&core| core >= grid.cores() as usize) {
            let reason =
                format!("gdb is asked for core {core}, and the last is {}", grid.cores() - 1);
            return Err(DeviceError::Unavailable { reason });
        }
        let gdb = options.gdb.map(|core| core as u32);
        // Frames that a debugger can read are far larger than a card's.
        let allowed = options.allowed.iter().copied().chain(gdb.map(|_| Code::StackOverflow));
        let dram_bytes = options.dram_bytes.unwrap_or(u64::MAX).min(Ledger::default_bytes());
        let memory = Memory::new()?;
        Ok(Self {
            description: describe(grid, dram_bytes),
            settings: Settings {
                columns: grid.columns,
                rows: grid.rows,
                threads: if gdb.is_some() { 1 } else { threads },
                gdb: gdb.is_some(),
                exact: options.exact,
                seed: options.seed,
                poison: options.poison_buffers,
                allowed: allowed.fold(0, |bits, check| bits | check.bit()),
            },
            poison_dram: options.poison_dram,
            gdb,
            interrupt: Interrupt::open(&memory.0)
                .map_err(DeviceError::io("map the emulator's memory"))?,
            memory,
            compiler: OnceLock::new(),
            line: Mutex::default(),
            contenders: 0.into(),
            books: Mutex::new(Books {
                dram: Ledger::new(dram_bytes),
                notes: None,
                prints: Vec::new(),
                blocks: BTreeMap::new(),
                warnings: Vec::new(),
            }),
            clock: 0.into(),
        })
    }

    /// Compiles the groups' kernels, and keeps the compiler's warnings.
    fn compile_kernels(&self, groups: &[CoreGroup]) -> Result<Vec<Compiled>, DeviceError> {
        let mut all = launch::compile(self.compiler()?, groups)?;
        lock(&self.books).warnings.extend(all.iter_mut().flat_map(|it| it.warnings.drain(..)));
        Ok(all)
    }

    /// The same for a thread.
    fn compile_thread(&self, thread: &ThreadSpec) -> Result<Compiled, DeviceError> {
        let mut compiled = self.compiler()?.thread(thread, self.description.dispatcher() + 1)?;
        lock(&self.books).warnings.append(&mut compiled.warnings);
        Ok(compiled)
    }

    fn compiler(&self) -> Result<&Compiler, DeviceError> {
        if let Some(compiler) = self.compiler.get() {
            return Ok(compiler);
        }
        let found = Compiler::find(self.gdb.is_some())?;
        Ok(self.compiler.get_or_init(|| found))
    }
}
