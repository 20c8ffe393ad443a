//! Broadcasts, with the program in `kernels/broadcast`.

use std::ops::Range;

use komorebi::{
    Broadcast, Buffer, Command, Format, Kernel, Kernels, Program, ProgramBuilder, Result, Run,
    Session, Tensor,
    ndarray::{Array2, Array3, Axis},
};
use test_support::{PATIENCE, Random, call, emulator, repository};

use super::{assert_says, schedules};

const TILES: usize = 131;
const COLUMNS: usize = 12;

/// One of the program's two broadcasts.
#[derive(Clone, Copy, Debug)]
struct Line {
    along_rows: bool,
    pages: usize,
    window: usize,
}

#[derive(Clone, Debug)]
struct Case {
    /// The program's cores, and the commands', both on the grid.
    program: Range<usize>,
    group: Range<usize>,
    rectangle: Option<[Range<usize>; 2]>,
    lines: [Line; 2],
}

impl Case {
    fn row() -> Self {
        let lines = [Line { along_rows: true, pages: 1, window: 2 }; 2];
        Self { program: 0..6, group: 0..4, rectangle: None, lines }
    }

    fn random(random: &mut Random, with_rectangle: bool) -> Self {
        let mut range = |end: usize| {
            let (a, b) = (random.below(end), random.below(end));
            a.min(b)..a.max(b) + 1
        };
        let rectangle = with_rectangle.then(|| [range(COLUMNS), range(10)]);
        let group = match &rectangle {
            Some([columns, rows]) => {
                rows.start * COLUMNS + columns.start..(rows.end - 1) * COLUMNS + columns.end
            }
            None => range(120),
        };
        let lines = [(); 2].map(|()| Line {
            along_rows: random.below(2) == 0,
            pages: 1 + random.below(3),
            window: 1 + random.below(8),
        });
        Self { program: random.below(group.start + 1)..group.end, group, rectangle, lines }
    }

    fn includes(&self, core: usize) -> bool {
        let inside = |[columns, rows]: &[Range<usize>; 2]| {
            columns.contains(&(core % COLUMNS)) && rows.contains(&(core / COLUMNS))
        };
        self.group.contains(&core) && self.rectangle.as_ref().is_none_or(inside)
    }

    /// The core that feeds `core`. Panels have six columns.
    fn sender(&self, id: usize, core: usize) -> usize {
        let line = |core: usize| if self.lines[id].along_rows { core / 6 } else { core % COLUMNS };
        let mut peers = (0..120).filter(|&peer| self.includes(peer) && line(peer) == line(core));
        if id == 0 { peers.next() } else { peers.next_back() }.unwrap()
    }

    fn cores(&self) -> Range<usize> {
        self.group.start - self.program.start..self.group.end - self.program.start
    }

    fn load(&self, session: &Session) -> Result<Run> {
        let case = self.clone();
        let mut program =
            builder().cores(self.program.clone()).core_args(Kernel::Compute, move |core| {
                let [a, b] = case.lines;
                let included = usize::from(case.includes(case.program.start + core));
                [included, core * 37 % 5 * 60, a.pages, a.window, b.pages, b.window]
            });
        for ((id, line), mover) in (0..).zip(self.lines).zip([Kernel::Reader, Kernel::Writer]) {
            let broadcast =
                if line.along_rows { Broadcast::rows(id) } else { Broadcast::columns(id) };
            let broadcast = match self.rectangle.clone() {
                Some([columns, rows]) => broadcast.rectangle(columns, rows),
                None => broadcast.cores(self.cores()),
            };
            program = program
                .buffer(Buffer::tiles(id, line.pages * line.window, Format::Bf16))
                .broadcast(broadcast.block_pages(line.pages).mover(mover));
        }
        session.load(&program.build()?)
    }

    /// Runs a command, and checks what each core has received.
    fn check(
        &self,
        session: &Session,
        run: &Run,
        (numbers, tiles): &(Array3<f32>, Tensor),
        blocks: usize,
        ahead: u32,
    ) -> Result<()> {
        let sums = session.zeros([2 * self.program.len(), 32, 32], Format::F32)?;
        call(run, Command::new("cast").cores(self.cores()).args((tiles, &sums, blocks, 0, ahead)))?;
        let sums: Array3<f32> = sums.read()?;
        let mut known = std::collections::HashMap::new();
        for (index, sum) in sums.outer_iter().enumerate() {
            let (core, id) = (self.program.start + index / 2, index % 2);
            let sender = self.includes(core).then(|| self.sender(id, core) - self.program.start);
            let expected = known.entry((id, sender)).or_insert_with(|| {
                let mut total = Array2::zeros((32, 32));
                for page in 0..sender.map_or(0, |_| blocks * self.lines[id].pages) {
                    let tile = numbers.index_axis(Axis(0), (sender.unwrap() + page) % TILES);
                    total.scaled_add((page + 1) as f32, &tile);
                }
                total
            });
            assert!(sum == *expected, "core {core}, broadcast {id}, {blocks} blocks of {self:?}");
        }
        Ok(())
    }
}

fn builder() -> ProgramBuilder {
    Program::builder("broadcast")
        .kernels(Kernels::folder(repository("tests/emulator/exchange/kernels/broadcast")))
        .buffer(Buffer::tiles(16, 2, Format::F32))
        .fp32_accumulate(true)
        .args(Kernel::Reader, [7])
        .movement_compile_args([2, 2048])
        .page_accessor(Kernel::Writer, 4096)
}

fn source(session: &Session, random: &mut Random) -> Result<(Array3<f32>, Tensor)> {
    let numbers = Array3::from_shape_simple_fn((TILES, 32, 32), || random.below(7) as f32 - 3.0);
    let tiles = session.tensor(&numbers, Format::Bf16)?;
    Ok((numbers, tiles))
}

#[test]
fn every_core_of_a_random_group_or_rectangle_gets_its_senders_blocks_in_order() -> Result<()> {
    for (session, mut random) in schedules() {
        let source = source(&session, &mut random)?;
        for number in 0..6 {
            let case = Case::random(&mut random, number % 2 == 0);
            let run = case.load(&session)?;
            for (blocks, ahead) in
                [(random.below(4), 0), (random.below(12), 1), (random.below(12), 0)]
            {
                case.check(&session, &run, &source, blocks, ahead)?;
            }
        }
    }
    Ok(())
}

#[test]
fn each_mistake_in_a_broadcast_is_named_and_the_session_goes_on() -> Result<()> {
    for (session, mut random) in schedules().take(2) {
        let (case, source) = (Case::row(), source(&session, &mut random)?);
        let sums = session.zeros([12, 32, 32], Format::F32)?;
        let cast = |blocks: u32, mistake: u32| {
            Command::new("cast").cores(0..4).args((&source.1, &sums, blocks, mistake))
        };
        let never_popped = ["compute never popped block 0 of broadcast", "km::broadcast_done"];
        let cases: [(&[Command], &str, &[&str]); 9] = [
            (&[cast(5, 1)], "gave-up", &never_popped),
            (&[cast(1, 1)], "gave-up", &never_popped),
            (
                &[cast(3, 2).exclusive(), cast(3, 0)],
                "gave-up",
                &["was never ended", "km::broadcast_end"],
            ),
            (&[cast(3, 3)], "gave-up", &["no broadcast for this mover in its arguments from 0"]),
            (&[cast(3, 4)], "gave-up", &["takes block 0 of broadcast", "out of order"]),
            (&[cast(3, 5)], "gave-up", &["sends, and is a receiver"]),
            (&[cast(3, 6)], "deadlock", &["waits for core 0 to cast block 3 of broadcast 0"]),
            (&[cast(3, 0).cores(0..5)], "gave-up", &["is for cores 0..4, in a command on 0..5"]),
            (&[cast(40, 0), cast(3, 0)], "gave-up", &["two commands that overlap", "`exclusive`"]),
        ];
        for (commands, code, phrases) in cases {
            let run = case.load(&session)?;
            run.submit_many(commands.to_vec())?;
            assert_says(run.drain(PATIENCE), code, phrases);
        }
        case.check(&session, &case.load(&session)?, &source, 5, 0)?;
    }
    Ok(())
}

#[test]
fn a_broadcast_that_cannot_work_is_refused_before_anything_runs() -> Result<()> {
    let session = emulator().open()?;
    let (first, second) = (|| Broadcast::rows(0), || Broadcast::columns(1));
    let cases = [
        (vec![first(), second(), first()], "it has 3 broadcasts"),
        (vec![first(), first()], "two broadcasts fill buffer 0"),
        (vec![Broadcast::rows(9)], "buffer 9, which the program does not have"),
        (vec![Broadcast::rows(2)], "give a multiple of 16"),
        (vec![first().block_pages(3)], "blocks of 3 pages, and buffer 0 has 4"),
        (vec![first().block_pages(0)], "blocks of 0 pages"),
        (vec![first().block_pages(usize::MAX)], "1 to 8 whole blocks"),
        (vec![second()], "1 to 8 whole blocks"),
        (vec![first().mover(Kernel::Compute)], "has no NoC"),
        (vec![first().cores(0..25)], "within 0..24"),
        (vec![first().rectangle(0..13, 0..1)], "within the grid of 12x10"),
        (vec![first().rectangle(2..2, 0..1)], "within the grid"),
        (vec![first().rectangle(0..2, 0..3)], "reach over the grid's cores 0..26"),
        (vec![first().rectangle(0..4, 0..1).cores(1..4)], "those of its commands, 1..4"),
    ];
    for (broadcasts, phrase) in cases {
        let program = builder()
            .cores(0..24)
            .buffer(Buffer::tiles(0, 4, Format::Bf16))
            .buffer(Buffer::tiles(1, 9, Format::Bf16))
            .buffer(Buffer::tiles(2, 2, Format::U32).page_bytes(20));
        let program = broadcasts.into_iter().fold(program, ProgramBuilder::broadcast).build();
        assert_says(program.and_then(|program| session.load(&program)), "program", &[phrase]);
    }
    Ok(())
}
