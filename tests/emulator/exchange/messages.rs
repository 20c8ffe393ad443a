//! Routed messages, with the program in `kernels/messages`.

use std::{ops::Range, time::Duration};

use komorebi::{
    Command, Dynamic, Format, Kernel, Kernels, Layout, Load, Program, ProgramBuilder, Result, Run,
    Session, Tensor,
    ndarray::{Array2, s},
};
use test_support::{PATIENCE, call, emulator, repository};

use super::{assert_says, schedules};

/// What each rank may send at first.
const QUOTA: usize = 40;

fn kernels() -> Kernels {
    Kernels::folder(repository("tests/emulator/exchange/kernels/messages"))
}

fn builder(cores: Range<usize>, counters: usize, bytes: usize) -> ProgramBuilder {
    let max_live = QUOTA * (cores.len() - counters);
    let dynamic = Dynamic::new("route").counters(counters).message_bytes(bytes).max_live(max_live);
    Program::builder("messages").kernels(kernels()).cores(cores).dynamic(dynamic)
}

fn mix(state: u32) -> u32 {
    let state = (state ^ state >> 15).wrapping_mul(2_246_822_519).wrapping_add(1);
    state ^ state >> 13
}

/// The arguments of `kHandlerRoute`.
#[derive(Clone, Copy, Debug)]
struct Routes {
    seeds: usize,
    hops: usize,
    among: usize,
    salt: u32,
    words: usize,
    spin: usize,
}

const SMALL: Routes = Routes { seeds: 3, hops: 4, among: 4, salt: 0, words: 16, spin: 0 };

impl Routes {
    fn command(self, out: &Tensor, mistake: u32) -> Command {
        let Self { seeds, hops, among, salt, words, spin } = self;
        Command::new("route").args((out, seeds, hops, among, salt, words, spin, mistake))
    }

    /// What each core of the group leaves.
    fn replay(self, ranks: usize, counters: usize) -> Array2<u32> {
        let mut out = Array2::<u32>::zeros((ranks + counters, 5));
        for origin in 0..ranks {
            let seeds = self.seeds.min(QUOTA);
            out[[origin, 4]] += (QUOTA - seeds) as u32;
            for index in 0..seeds {
                let mut state = self.salt + (1000 * origin + index) as u32;
                for visit in 1..=2 * (self.hops + 1) {
                    state = mix(state);
                    let mut rank = out.row_mut(state as usize % self.among);
                    rank[0] += 1;
                    rank[1] = rank[1].wrapping_add(state);
                    rank[2] += u32::from(visit % (self.hops + 1) == 0);
                    rank[4] += u32::from(visit == 2 * (self.hops + 1));
                }
            }
        }
        out
    }
}

fn totals(session: &Session) -> Result<Tensor> {
    session.zeros_in([session.cores(), 5], Format::U32, Layout::Sharded)
}

fn assert_small_run_works(run: &Run, out: &Tensor) -> Result<()> {
    call(run, SMALL.command(out, 0).cores(0..6))?;
    let got: Array2<u32> = out.read()?;
    assert_eq!(got.slice(s![..6, ..]), SMALL.replay(4, 2));
    Ok(())
}

#[test]
fn random_routes_visit_the_ranks_that_a_replay_does() -> Result<()> {
    for (session, mut random) in schedules() {
        for (bytes, cores) in [(64, 120), (128, 9), (192, 20), (256, 14)] {
            let (base, counters) = (random.below(121 - cores), 1 + random.below(4));
            let outs = (0..4).map(|_| totals(&session)).collect::<Result<Vec<_>>>()?;
            let run = session.load(&builder(base..base + cores, counters, bytes).build()?)?;
            let mut cases = Vec::new();
            for (case, out) in outs.iter().enumerate() {
                let ranks =
                    if case < 2 { cores - counters } else { 1 + random.below(cores - counters) };
                let first = random.below(cores - ranks - counters + 1);
                let routes = Routes {
                    // The second floods one or two ranks, whose queues in DRAM then take nearly all.
                    seeds: if case == 1 { QUOTA + 5 } else { random.below(6) },
                    hops: if case == 1 { usize::from(cores < 120) } else { random.below(8) },
                    among: if case == 1 { 1 + random.below(2) } else { ranks },
                    salt: random.next() as u32 >> 1,
                    words: bytes / 4,
                    spin: random.below(2) * 3000,
                };
                run.submit(routes.command(out, 0).cores(first..first + ranks + counters))?;
                cases.push((out, routes, base + first, ranks));
            }
            for (out, routes, first, ranks) in cases {
                let got: Array2<u32> = out.read()?;
                let got = got.slice(s![first..first + ranks + counters, ..]);
                assert_eq!(got, routes.replay(ranks, counters), "{routes:?} from core {first}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_dynamic_program_has_plain_handlers_too_and_shares_a_run_with_another() -> Result<()> {
    let session = emulator().open()?;
    let out = totals(&session)?;
    let left = builder(0..6, 2, 64).args(Kernel::Compute, [77]).build()?;
    let right = left.on(6..12);
    let run = session.load(Load::new(&left).and(&right))?;
    run.submit_many([&left, &right].map(|program| SMALL.command(&out, 0).program(program)))?;
    let got: Array2<u32> = out.read()?;
    assert_eq!(got.slice(s![..6, ..]), SMALL.replay(4, 2));
    assert_eq!(got.slice(s![6..12, ..]), SMALL.replay(4, 2));

    call(&run, Command::new("argument").program(&right).cores(1..2).args([&out]))?;
    let got: Array2<u32> = out.read()?;
    assert_eq!(got[[7, 0]], 77);
    run.stop()
}

#[test]
fn each_mistake_with_messages_is_named_and_the_session_goes_on() -> Result<()> {
    for (session, _) in schedules().take(2) {
        let (out, program) = (totals(&session)?, builder(0..6, 2, 64).build()?);
        let load = || session.load(Load::new(&program).deadline(Duration::from_millis(3)));
        let cases: [(Command, &str, &[&str]); 8] = [
            (
                SMALL.command(&out, 1),
                "gave-up",
                &["sends a message to rank 4, and the run has 4 ranks", "compute.cpp"],
            ),
            (SMALL.command(&out, 2), "gave-up", &["calls `next` while it holds a packet"]),
            (
                SMALL.command(&out, 3),
                "gave-up",
                &["compute returned before the run of messages ended"],
            ),
            (
                Routes { hops: 30, ..SMALL }.command(&out, 4),
                "gave-up",
                &["more messages than its queue of 160"],
            ),
            (
                Routes { seeds: 1, ..SMALL }.command(&out, 5),
                "deadline",
                &["did not end within its deadline"],
            ),
            (SMALL.command(&out, 6), "gave-up", &["after the run has ended"]),
            (SMALL.command(&out, 7), "deadlock", &["waits for the stop flag"]),
            (
                Command::new("plain").args([&out]),
                "gave-up",
                &["in handler 2, which is not dynamic"],
            ),
        ];
        for (command, code, phrases) in cases {
            assert_says(call(&load()?, command), code, phrases);
        }
        let plain = Program::builder("plain").cores(0..1);
        let compute = repository("tests/emulator/exchange/kernels/messages/compute.cpp");
        let plain = plain.kernels(Kernels::new().file(Kernel::Compute, compute)).build()?;
        assert_says(
            call(&session.load(&plain)?, SMALL.command(&out, 0)),
            "gave-up",
            &["not dynamic"],
        );
        assert_small_run_works(&load()?, &out)?;
    }
    Ok(())
}

#[test]
fn a_dynamic_program_or_command_that_cannot_work_is_refused() -> Result<()> {
    let session = emulator().dram_bytes(1 << 24).open()?;
    let route = || Dynamic::new("route").max_live(64);
    let cases = [
        (Dynamic::new("rout"), "no handler `rout`"),
        (Dynamic::new(240), "no handler `240`"),
        (route().message_bytes(32), "messages have 32 bytes"),
        (route().counters(0), "give 1 to 4"),
        (route().counters(4), "it has 4 cores and 4 counters"),
        (route().max_live(1), "leaves its 2 ranks no quota"),
        (route().max_live(usize::MAX), "give 1 to 1073741824"),
        (route().max_live(1 << 30), "lower its `max_live`"),
    ];
    for (dynamic, phrase) in cases {
        let program = builder(0..4, 2, 64).dynamic(dynamic).build();
        assert_says(program.and_then(|program| session.load(&program)), "program", &[phrase]);
    }
    let with_reader = builder(0..4, 2, 64).kernels(kernels().source(Kernel::Reader, ""));
    assert_says(with_reader.build(), "program", &["reader and writer are the runtime's"]);

    let (out, program) = (totals(&session)?, builder(0..6, 2, 64).build()?);
    assert_says(session.launch(&program, PATIENCE), "program", &["needs commands"]);
    let run = session.load(&program)?;
    assert_says(run.submit(SMALL.command(&out, 0).queued(4)), "command", &["cannot be queued"]);
    assert_says(run.submit(SMALL.command(&out, 0).cores(0..2)), "command", &["only count"]);
    assert_small_run_works(&run, &out)
}
