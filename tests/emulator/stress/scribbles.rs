//! Kernels that overwrite what they can reach. The host may report anything, but must go on.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use komorebi::{Command, Error, Grid, Load, Result, Run, Session, engines::Graph};
use test_support::{PATIENCE, Random, call, emulator};

use super::{
    add, cycle,
    processes::{about, alone, worker},
    program, size,
};

/// On the modelled clock, so that a damaged machine that spins is soon given up. The wall's is 5 s.
const TIMEOUT: Duration = Duration::from_millis(1);
const WALL: [(&str, &str); 1] = [("KOMOREBI_TIMEOUT_SCALE", "5000")];
/// The kernel's ways to change a word.
const STYLES: usize = 6;
const ADD_1000: usize = 3;

/// The memory that the worker can write.
struct Reach {
    channel: Range<u64>,
    /// What programs may use of each core's L1. The dispatcher's is the last.
    l1: Vec<Range<u64>>,
    /// The channel, all of L1, DRAM and the staging area.
    shared: Vec<Range<u64>>,
    /// Its heap, its stacks, and the data of its libraries and kernels.
    private: Vec<Range<u64>>,
}

impl Reach {
    fn of(session: &Session) -> Self {
        let hex = |text| u64::from_str_radix(text, 16).unwrap();
        let (maps, mut private) = (about(worker().unwrap(), "maps"), Vec::new());
        let mut shared = BTreeMap::new();
        for line in maps.lines() {
            let words: Vec<_> = line.split([' ', '-']).filter(|word| !word.is_empty()).collect();
            let range = hex(words[0])..hex(words[1]);
            if line.contains("komorebi-card") && line.contains(" rw") {
                shared.insert((hex(words[4]), range.end - range.start), range);
            } else if line.contains(" rw") {
                private.push(range);
            }
        }
        let shared: Vec<_> = shared.into_values().collect();
        let l1 = shared.iter().filter(|range| range.end - range.start == 1536 << 10);
        let l1: Vec<_> = l1.map(|all| all.end - session.l1_bytes() as u64..all.end).collect();
        assert_eq!(l1.len(), session.cores() + 1, "{maps}");
        Self { channel: shared[1].clone(), l1, shared, private }
    }

    /// The dispatcher's counters, and after them the rings of requests, events and notes.
    fn mailbox(&self, bytes: u64) -> Range<u64> {
        start(self.l1.last().unwrap(), bytes)
    }
}

fn start(range: &Range<u64>, bytes: u64) -> Range<u64> {
    range.start..range.end.min(range.start + bytes)
}

fn scribble(range: Range<u64>, style: usize, noise: u32) -> Command {
    let (low, high) = (range.start as u32, (range.start >> 32) as u32);
    let words = (range.end - range.start) as u32 / 4;
    Command::new("scribble").cores(0..1).args((low, high, words, style, noise))
}

/// Scribbles on a part of a range, of any length from a word to 4 MiB.
fn somewhere(range: &Range<u64>, random: &mut Random) -> Command {
    let words = ((range.end - range.start) / 4) as usize;
    let count = words.min(1 << random.below(words.ilog2().min(19) as usize + 2));
    let first = range.start + 4 * random.below(words - count + 1) as u64;
    scribble(first..first + 4 * count as u64, random.below(STYLES), random.next() as u32)
}

/// Has commands, a graph and their events in flight around the scribble.
fn survive(run: &Run, scribble: Command) -> Result<()> {
    let upload = run.upload(&Graph::chain("chain", (0..4).map(add)))?;
    let start = run.start(&upload, ())?;
    let commands = (0..8).map(add).chain([scribble]).chain((0..8).map(add));
    run.wait_all(&run.submit_many(commands)?, TIMEOUT)?;
    run.outcome(start, TIMEOUT)?;
    run.wait_all(&run.submit_many((0..20).map(add))?, TIMEOUT)?;
    run.stop()
}

fn open() -> Session {
    emulator().grid(Grid::new(2, 2)).timeout(20 * TIMEOUT).open().unwrap()
}

fn load(session: &Session) -> Result<Run> {
    session.load(Load::new(&program()).deadline(TIMEOUT / 2))
}

/// How often each kind of error ended a round.
#[derive(Debug, Default)]
struct Tally(BTreeMap<String, u32>);

impl Tally {
    fn note(&mut self, result: Result<()>) {
        let code = match result {
            Ok(()) => "none".into(),
            // Damage on the device must never be blamed on the caller's own, correct calls.
            Err(
                error @ (Error::DeviceLost { .. }
                | Error::Fault(_)
                | Error::Timeout(_)
                | Error::Deadline(_)
                | Error::Deadlock(_)
                | Error::GaveUp(_)
                | Error::ScriptFailed { .. }),
            ) => error.code().to_owned(),
            Err(other) => panic!("a scribble gave {other:?}"),
        };
        *self.0.entry(code).or_default() += 1;
    }

    fn saw_damage(&self) {
        eprintln!("errors after a scribble: {:?}", self.0);
        assert!(self.0.keys().any(|code| code != "none"));
    }
}

#[test]
fn scribbles_on_what_the_host_reads_never_harm_it_and_the_session_loads_again() {
    alone(&WALL, || {
        let (session, mut random, mut tally) = (open(), Random(3), Tally::default());
        let control = (session.l1_bytes() - session.buffer_bytes()) as u64;
        for round in 0..size(70, 2100) {
            let run = load(&session).unwrap();
            let reach = Reach::of(&session);
            let core = &reach.l1[random.below(session.cores())];
            let range = match round % 7 {
                0 => start(&reach.channel, 512),
                1 => reach.mailbox(32),
                2 => reach.mailbox(1024),
                3 => reach.mailbox(48 << 10),
                4 => core.end - control..core.end,
                // The kernels' records of their waits, from which reports are made.
                5 => core.end - 192..core.end,
                _ => start(&reach.shared[random.below(reach.shared.len())], 4 << 20),
            };
            tally.note(survive(&run, somewhere(&range, &mut random)));
        }
        tally.saw_damage();
        cycle(&session).unwrap();
    });
}

#[test]
fn scribbles_on_the_workers_own_memory_never_harm_the_host() {
    alone(&WALL, || {
        let (mut random, mut tally) = (Random(4), Tally::default());
        for round in 0..size(4, 60) {
            let session = open();
            let run = load(&session).unwrap();
            let Reach { private, shared, .. } = Reach::of(&session);
            if round == 0 {
                let all = shared.iter().chain(&private).map(|range| start(range, 1 << 20));
                run.submit_many(all.map(|range| scribble(range, STYLES - 1, 0))).unwrap();
            }
            let range = &private[random.below(private.len())];
            tally.note(survive(&run, somewhere(range, &mut random)));
        }
        tally.saw_damage();
    });
}

#[test]
fn a_forged_count_of_events_is_an_error_and_not_a_wait_that_spins() {
    alone(&[], || {
        let session = super::session();
        let run = session.load(&program()).unwrap();
        // The sixth word is `progress`, which the host's waits watch.
        let end = Reach::of(&session).mailbox(24).end;
        let error =
            call(&run, scribble(end - 4..end, ADD_1000, 0)).and_then(|_| run.drain(PATIENCE));
        assert!(matches!(error, Err(Error::DeviceLost { .. })), "{error:?}");
    });
}

#[test]
fn the_cards_memory_stays_out_of_a_crashed_workers_core_dump() {
    alone(&[], || {
        let _run = super::session().load(&program()).unwrap();
        let maps = about(worker().unwrap(), "smaps");
        let after_names = maps.split("komorebi-card").skip(1);
        let flags = after_names.filter_map(|rest| rest.lines().find(|l| l.starts_with("VmFlags")));
        let dumped: Vec<_> = flags.map(|flags| !flags.contains(" dd")).collect();
        assert!(dumped.len() > 3 && !dumped.contains(&true), "{maps}");
    });
}
