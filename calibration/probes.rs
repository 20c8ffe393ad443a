//! The programs behind the figures. Times are in microseconds, and costs of one step in cycles.

use std::time::Duration;

use komorebi::{
    Broadcast, Buffer, BufferPair, Command, Dynamic, Fidelity, Format, Kernel, Kernels, Load,
    Pattern, Program, ProgramBuilder, Result, Run, Session, Tensor, engines::Stream,
    include_kernels,
};

pub const PATIENCE: Duration = Duration::from_secs(600);
/// A step's cost is what so many more of them add to a command.
const REPEATS: usize = 256;
const PERIODS: usize = 100;
const TILE_BYTES: usize = 2048;
/// As in the kernels' `handlers.h`: the blocks of a core's stream, and of a broadcast.
const STREAM_BLOCKS: usize = 8;
const CAST_BLOCKS: usize = 64;
/// The card's times for a broadcast are means of so many jobs.
const CAST_JOBS: usize = 4;

/// A machine with the measured card's 12 x 10 cores.
pub struct Card(pub Session);

fn time(run: &Run, command: Command) -> Result<f64> {
    Ok(run.wait(run.submit(command)?, PATIENCE)?.elapsed().microseconds())
}

/// The cycles that each repeat adds to a command, once the caches are warm.
fn slope(run: &Run, command: impl Fn(usize) -> Command) -> Result<f64> {
    time(run, command(REPEATS))?;
    let (short, long) = (time(run, command(REPEATS))?, time(run, command(2 * REPEATS))?);
    Ok((long - short) * Card::CYCLES_PER_US / REPEATS as f64)
}

const SUM_READER: &str = include_str!("../examples/a_whole_program/kernels/reader.cpp");

/// The kernels of the example `a_whole_program`, with this reader and some pieces of text replaced.
fn sum_kernels(reader: &str, edits: &[[&str; 2]]) -> Kernels {
    let mut files = [
        ("handlers.h", include_str!("../examples/a_whole_program/kernels/handlers.h")),
        ("reader.cpp", reader),
        ("compute.cpp", include_str!("../examples/a_whole_program/kernels/compute.cpp")),
        ("writer.cpp", include_str!("../examples/a_whole_program/kernels/writer.cpp")),
    ]
    .map(|(name, text)| (name, text.to_owned()));
    for [old, new] in edits {
        assert!(files.iter().any(|(_, text)| text.contains(old)), "the example has no `{old}`");
        files.iter_mut().for_each(|(_, text)| *text = text.replace(old, new));
    }
    Kernels::embedded("sum", &files.each_ref().map(|(name, text)| (*name, text.as_str())))
}

/// From one command to the next, over `PERIODS` in the middle of a long row. Each must be able to
/// answer with its core's clock.
fn period_of(run: &Run, command: impl Fn(usize) -> Command) -> Result<f64> {
    let marks = [20, 20 + PERIODS];
    let commands = (0..PERIODS + 40).map(|index| match marks.contains(&index) {
        true => command(index).result(),
        false => command(index),
    });
    let events = run.wait_all(&run.submit_many(commands)?, PATIENCE)?;
    let [first, last] = marks.map(|index| events[index].result().unwrap_or_default());
    Ok(f64::from(last.wrapping_sub(first)) / PERIODS as f64 / Card::CYCLES_PER_US)
}

impl Card {
    pub const CYCLES_PER_US: f64 = 1350.0;

    fn zeros(&self, tiles: usize, format: Format) -> Result<Tensor> {
        self.0.zeros([tiles, 32, 32], format)
    }

    /// Loads a program, measures, and stops.
    fn with<T>(&self, load: impl Into<Load>, measure: impl FnOnce(&Run) -> Result<T>) -> Result<T> {
        let run = self.0.load(load)?;
        let figure = measure(&run)?;
        run.stop().map(|()| figure)
    }

    fn plain(pages: usize) -> Result<Program> {
        Program::builder("plain")
            .kernels(include_kernels!("kernels/plain"))
            .buffer(Buffer::tiles(0, pages, Format::U32))
            .buffer(Buffer::tiles(1, 1, Format::U32))
            .semaphore(0)
            .page_accessor(Kernel::Reader, 4096)
            .page_accessor(Kernel::Writer, 4096)
            .build()
    }

    /// An empty command that follows `before` others.
    pub fn empty(&self, cores: usize, before: usize) -> Result<f64> {
        self.with(&Self::plain(1)?, |run| {
            (0..=before).try_fold(0.0, |_, _| time(run, Command::new(0).cores(0..cores)))
        })
    }

    pub fn count(&self, cores: usize) -> Result<f64> {
        let command = Command::new("count").cores(0..cores).args([1_000_000]);
        self.with(&Self::plain(1)?, |run| time(run, command))
    }

    /// The sum of the commands' times.
    pub fn copy(&self, commands: usize, tiles: usize, pages: usize) -> Result<f64> {
        let zeros = || self.zeros(commands * tiles, Format::U32);
        let (source, copy) = (zeros()?, zeros()?);
        let command = |first| Command::new("copy").cores(0..1).args((&source, &copy, first, tiles));
        self.with(&Self::plain(pages)?, |run| {
            (0..commands).map(|index| time(run, command(index * tiles))).sum()
        })
    }

    pub fn both_movers(&self, pattern: &str) -> Result<f64> {
        let (source, copy) = (self.zeros(256, Format::U32)?, self.zeros(256, Format::U32)?);
        let program = Program::builder("both_movers")
            .kernels(include_kernels!("../examples/both_movers/kernels"))
            .buffer_pair(BufferPair::tiles([0, 1], 16, Format::U32))
            .movement_accessor(&source);
        let args = (&source, &copy, 256, pattern.parse::<Pattern>()?);
        self.with(&program.build()?, |run| time(run, Command::new("copy").cores(0..1).args(args)))
    }

    pub fn sum(&self, cores: usize, squares: bool) -> Result<f64> {
        let add = "add_binary_tile_init();";
        let square = "if (cb == kMine) { mul_binary_tile_init(); mul_binary_tile(1, 1, 1); }";
        let squared = format!("{square} {add}");
        let kernels = sum_kernels(SUM_READER, &[[add, if squares { &squared } else { add }]]);
        let buffers = [(0, 2), (1, 8), (16, 1)].map(|(cb, n)| Buffer::tiles(cb, n, Format::Bf16));
        let (source, total) = (self.zeros(48, Format::Bf16)?, self.zeros(1, Format::Bf16)?);
        let command = Command::new("sum_tiles").args((&source, 0, &total, 0, 0, 48));
        let program = Self::sum_program(kernels, buffers, [&source, &total])?;
        self.with(&program, |run| time(run, command.cores(0..cores).exclusive()))
    }

    /// The period of sums of 64 tiles of f32, by the owner and by a tree in turn. On the card a
    /// Tensix core fed them, so the period of the modelled dispatcher, an X280, is taken off.
    pub fn reduce(&self, cores: usize) -> Result<f64> {
        let clock = "writer.result(km::wall()); return has_total;";
        let edits = [["{1, 8}", "{1, 118}"], ["return has_total;", clock]];
        let kernels = sum_kernels(include_str!("kernels/reduce/reader.cpp"), &edits);
        let [own, theirs, sum] =
            [(0, 16), (1, 118), (16, 6)].map(|(cb, pages)| Buffer::tiles(cb, pages, Format::F32));
        let buffers = [own.unpack_to_registers(), theirs.unpack_to_registers(), sum];
        let (source, total) = (self.zeros(64, Format::F32)?, self.zeros(1, Format::F32)?);
        let command = |index: usize| {
            let args = (&source, 0, &total, 0, index % 2, 64);
            Command::new("sum_tiles").args(args).cores(0..cores).exclusive()
        };
        let program = Self::sum_program(kernels, buffers, [&source, &total])?;
        let period = self.with(Load::new(&program).depth(4), |run| period_of(run, command))?;
        Ok(period - self.period(cores, 4, true)?)
    }

    fn sum_program(
        kernels: Kernels,
        buffers: [Buffer; 3],
        [source, total]: [&Tensor; 2],
    ) -> Result<Program> {
        let program = Program::builder("sum").kernels(kernels).fp32_accumulate(true);
        let program = buffers.into_iter().fold(program, ProgramBuilder::buffer);
        program.accessor(Kernel::Reader, source).accessor(Kernel::Writer, total).build()
    }

    /// From one empty command to the next, in the middle of a long row of them.
    pub fn period(&self, cores: usize, depth: usize, exclusive: bool) -> Result<f64> {
        let command = Command::new("clock").cores(0..cores);
        let command = if exclusive { command.exclusive() } else { command };
        self.with(Load::new(&Self::plain(1)?).depth(depth), |run| {
            period_of(run, |_| command.clone())
        })
    }

    /// A turn of a loop on the dispatcher that counts and jumps, and may run a command.
    pub fn stream(&self, submits: bool) -> Result<f64> {
        let mut stream = Stream::new("loop");
        let (turn, top) = (stream.register(0), stream.label());
        if submits {
            stream.submit(Command::new(0).cores(0..1));
            stream.wait(0);
        }
        stream.add(turn, turn, 1);
        stream.jlt(turn, REPEATS as u32, top);
        self.with(&Self::plain(1)?, |run| {
            let outcome = run.outcome(run.start(&run.upload(&stream)?, ())?, PATIENCE)?;
            Ok(outcome.elapsed().microseconds() / REPEATS as f64)
        })
    }

    pub fn scalar(&self, handler: &str, cores: usize) -> Result<f64> {
        let command = |repeats| Command::new(handler).cores(0..cores).args([repeats]);
        self.with(&Self::plain(1)?, |run| slope(run, command))
    }

    /// GB/s over all cores. A copy's bytes count once. For the plain reads of `routes`, the cores are
    /// `stride` apart and the pages `step`; for `km::move` both are 1.
    pub fn rate(
        &self,
        handler: &str,
        cores: usize,
        block: usize,
        pattern: &str,
        steps: [usize; 2],
    ) -> Result<f64> {
        const PASSES: usize = 8;
        let [empty, whole] = self.stream_times(handler, [cores, block, PASSES], pattern, steps)?;
        Ok((cores * PASSES * STREAM_BLOCKS * block * TILE_BYTES) as f64 / 1e3 / (whole - empty))
    }

    /// GB/s of one command with its dispatch, in which each of all cores reads 256 tiles.
    pub fn short_read(&self, pattern: &str) -> Result<f64> {
        let sizes = [120, 16, 256 / 16 / STREAM_BLOCKS];
        let [_, whole] = self.stream_times("read", sizes, pattern, [1, 1])?;
        Ok((120 * 256 * TILE_BYTES) as f64 / 1e3 / whole)
    }

    /// A command that moves nothing, and one that goes so often over each core's blocks.
    fn stream_times(
        &self,
        handler: &str,
        [cores, block, passes]: [usize; 3],
        pattern: &str,
        [stride, step]: [usize; 2],
    ) -> Result<[f64; 2]> {
        let (group, pattern) = ((cores - 1) * stride + 1, pattern.parse::<Pattern>()?);
        let zeros = || self.zeros(group * STREAM_BLOCKS * block * step, Format::Bf16);
        let (source, copy) = (zeros()?, zeros()?);
        let program = Program::builder("streams")
            .kernels(include_kernels!("kernels/streams"))
            .buffer_pair(BufferPair::tiles([0, 1], 2 * block, Format::Bf16))
            .movement_accessor(&source);
        let command = |passes: usize| {
            let args = (passes, &source, &copy, block, pattern, stride, step);
            Command::new(handler).cores(0..group).args(args)
        };
        self.with(&program.build()?, |run| {
            time(run, command(0))?;
            let whole = time(run, command(passes))?;
            Ok([time(run, command(0))?, whole])
        })
    }

    fn tile_program(input: Buffer, format: Format) -> ProgramBuilder {
        Program::builder("tiles")
            .kernels(include_kernels!("kernels/tiles"))
            .cores(0..1)
            .buffer(input)
            .buffer(Buffer::tiles(1, 16, Format::Bfp8))
            .buffer(Buffer::tiles(2, 16, format))
            .buffer(Buffer::tiles(16, 16, format))
            .fp32_accumulate(format == Format::F32)
    }

    fn tile_cost(&self, program: ProgramBuilder, handler: &str, count: usize) -> Result<f64> {
        let command = |repeats| Command::new(handler).args([repeats, count]);
        self.with(&program.build()?, |run| slope(run, command))
    }

    pub fn tiles(&self, handler: &str, format: Format, count: usize) -> Result<f64> {
        self.tile_cost(Self::tile_program(Buffer::tiles(0, 16, format), format), handler, count)
    }

    pub fn unpack_to_registers(&self) -> Result<f64> {
        let input = Buffer::tiles(0, 16, Format::F32).unpack_to_registers();
        self.tile_cost(Self::tile_program(input, Format::F32), "unpack", 0)
    }

    pub fn product(&self, handler: &str, fidelity: Fidelity) -> Result<f64> {
        let program = Self::tile_program(Buffer::tiles(0, 16, Format::Bf16), Format::Bf16);
        self.tile_cost(program.fidelity(fidelity), handler, 0)
    }

    /// Blocks of `tiles` tiles for the rows and the columns of 12 x 9 cores.
    pub fn casts(&self, handler: &str, tiles: usize, window: usize) -> Result<f64> {
        let (cores, source) = (0..108, self.zeros((12 + 9) * CAST_BLOCKS * tiles, Format::Bf16)?);
        let program = Program::builder("casts")
            .kernels(include_kernels!("kernels/casts"))
            .buffer_pair(BufferPair::tiles([0, 1], window * tiles, Format::Bf16))
            .fp32_accumulate(true)
            .movement_accessor(&source);
        let lines = [Broadcast::rows(0), Broadcast::columns(1).mover(Kernel::Writer)];
        let lines = lines.map(|line| line.block_pages(tiles).cores(cores.clone()));
        let program = lines.into_iter().fold(program, ProgramBuilder::broadcast);
        let command = Command::new(handler).cores(cores).args((&source, tiles)).exclusive();
        let jobs =
            |run: &Run| (0..CAST_JOBS).map(|_| time(run, command.clone())).sum::<Result<f64>>();
        Ok(self.with(&program.build()?, jobs)? / CAST_JOBS as f64)
    }

    /// `silu(a) * b`, for 64 tiles on each core.
    pub fn gate(&self, cores: usize) -> Result<f64> {
        let zeros = || self.zeros(64 * cores, Format::Bf16);
        let (a, b, product) = (zeros()?, zeros()?, zeros()?);
        let pairs =
            [[0, 1], [2, 3], [16, 17]].map(|pair| BufferPair::tiles(pair, 16, Format::Bf16));
        let program = Program::builder("gate").kernels(include_kernels!("kernels/gate"));
        let program = pairs.into_iter().fold(program, ProgramBuilder::buffer_pair);
        let command = Command::new("gate").cores(0..cores).args((&a, &b, &product, 64));
        self.with(&program.movement_accessor(&a).build()?, |run| time(run, command))
    }

    fn message_program(ranks: usize, max_live: usize) -> Result<Program> {
        Program::builder("messages")
            .kernels(include_kernels!("kernels/messages"))
            .cores(0..ranks + 2)
            .dynamic(Dynamic::new(1).max_live(max_live))
            .build()
    }

    /// A forward, when `live` messages go round so many ranks.
    pub fn messages(&self, ranks: usize, live: usize) -> Result<f64> {
        let command = |hops| Command::new(1).args([hops, live]);
        self.with(
            &Self::message_program(ranks, 1024)?,
            |run| Ok(slope(run, command)? / live as f64),
        )
    }

    /// A whole run on all cores, in which `live` messages each hop to random ranks.
    pub fn random_messages(&self, live: usize, hops: usize) -> Result<f64> {
        let command = Command::new(1).args([hops, live, 1]);
        self.with(&Self::message_program(118, 16_384)?, |run| time(run, command))
    }
}
