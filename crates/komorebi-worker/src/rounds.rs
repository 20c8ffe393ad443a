//! A launch, run in rounds.
//!
//! In a round, each core within a window of the earliest clock runs by itself, on any thread. Then
//! the fabric carries what they sent. Every choice here depends on modelled time alone, so results
//! and times do not depend on the number of threads, or on when the host interrupts.

use std::{
    fs::File,
    mem,
    sync::Mutex,
    time::{Duration, Instant},
};

use komorebi_faults::has_reached;

use crate::{
    channel::Interrupt,
    machine::{Core, Fabric, HOST_POST, L1Map, Log, NEVER, World},
    native::{LinkedImage, ThreadPool, os::Mapping},
    protocol::{
        Finding, Launch, Notice, Print, Reply, State, Until, Waited,
        layout::{self, L1_BYTES},
        recording::Recording,
    },
    services::SERVICES,
};

/// The window is this much for each busy core, up to 8 us. A narrow one is exact, and with few
/// cores it costs little.
const WINDOW_PER_CORE: u64 = 200;
const WIDEST_WINDOW: u64 = 10_800;
/// It is also a cycle for so many bytes that the last round sent. Cores that move large blocks act
/// seldom, and would otherwise have a round each.
const BYTES_PER_WINDOW_CYCLE: u64 = 64;
/// Where times do not matter, the window is so wide that all busy cores share each round.
const UNTIMED_WINDOW: u64 = 100_000;
/// How far past the horizon a kernel may compute, so that it finishes what its buffers hold while
/// that is still in the host's cache.
const RUN_AHEAD: u64 = 50_000;
/// Lines that may pile up before the host is handed them.
const MAX_PRINTS: usize = 1024;

/// Core `n` has its L1 at this plus `n << 32`, so a pointer's low half is the card's address.
const L1_POINTERS: usize = 0x1000 << 32;

/// A launch, from its start until the host finishes it.
#[derive(Default)]
pub struct ActiveLaunch {
    cores: Vec<Mutex<Core>>,
    fabric: Fabric,
    log: Option<Log>,
    /// For each core, [`Core::next`].
    next: Vec<u64>,
    /// The cores for which that is not `NEVER`.
    busy: Vec<u32>,
    /// No give-up limit lies before this.
    first_limit: u64,
    /// The time of the last thing that the host saw or did.
    host_clock: u64,
    untimed: bool,
    /// Scratch: the cores that run in this round, and those that it sends something to.
    running: Vec<u32>,
    reached: Vec<u32>,
    prints: Vec<(u64, Print)>,
    warnings: Vec<Finding>,
    fault: Option<Finding>,
}

impl ActiveLaunch {
    /// The error says why the launch is impossible.
    pub fn new(launch: &Launch, file: &File, world: &mut World) -> Result<Self, String> {
        world.dram.reset();
        world.l1_map = L1Map::new(launch);
        launch.tensors.iter().for_each(|&tensor| world.dram.insert(tensor));
        if world.settings.poison {
            world.dram.lay_out_poison(launch.groups.iter().flat_map(|group| &group.buffers));
        }
        let images = launch.images.iter().map(|image| LinkedImage::new(image.clone(), &SERVICES));
        world.images = images.collect::<Result<_, _>>()?;
        world.programs = launch.groups.clone();

        let (columns, rows) = (world.settings.columns, world.settings.rows);
        let dispatcher = columns * rows;
        world.threads = launch.groups.iter().any(|group| group.first > dispatcher);
        let last = dispatcher + if world.threads { layout::X280_CORES } else { 0 };
        let mut cores: Vec<Mutex<Core>> = Vec::new();
        let load = |index: u32| {
            let at = L1_POINTERS + ((index as usize) << 32);
            let l1 = Mapping::new(file, layout::l1(index), L1_BYTES as usize, at)?;
            let mut core = Core::new(index, layout::noc(index, columns, rows), l1);
            match launch.groups.iter().find(|it| it.cores().contains(&index)) {
                Some(group) if index > dispatcher => {
                    let sibling = cores.last_mut().filter(|_| index > group.first).map(Core::of);
                    core.load_thread(group, sibling.as_deref(), world)?;
                }
                Some(_) => core.load(world)?,
                None => {}
            }
            cores.push(Mutex::new(core));
            std::io::Result::Ok(())
        };
        (0..=last)
            .try_for_each(load)
            .map_err(|error| format!("its memory cannot be mapped: {error}"))?;
        let mut machine = Self {
            fabric: Fabric::new(cores.len(), world.settings.seed),
            log: launch.record.map(|record| Log::new(record, &mut cores, dispatcher)),
            next: vec![NEVER; cores.len()],
            cores,
            first_limit: NEVER,
            untimed: launch.untimed,
            ..Self::default()
        };
        (0..=last).for_each(|core| machine.reschedule(core));
        Ok(machine)
    }

    pub fn notify(&mut self, notice: Notice, world: &mut World) {
        match notice {
            Notice::Allocated { tensor } => world.dram.insert(tensor),
            Notice::Freed { address } => {
                world.dram.remove(address);
                self.fabric.races.forget(address);
            }
            Notice::L1Taken { block } => drop(world.l1_map.blocks.insert(block.start, block.end)),
            Notice::L1Freed { address } => drop(world.l1_map.blocks.remove(&address)),
            Notice::Posted { core, address, bytes } => {
                self.host_clock += HOST_POST;
                Core::at(&mut self.cores, core).post(self.host_clock, address, &bytes.0);
                self.reschedule(core);
            }
        }
    }

    /// The host is about to change a tensor.
    pub fn unalias(&mut self, address: u32, world: &mut World) {
        if let Some(addresses) = world.dram.unalias(address, false) {
            Core::unalias_all(&mut self.cores, &addresses, &world.dram);
        }
    }

    pub fn states(&mut self) -> Vec<State> {
        self.cores.iter_mut().flat_map(|core| Core::of(core).states()).collect()
    }

    pub fn take_recording(&mut self, last: bool) -> Recording {
        self.log.as_mut().map(|log| log.take(&mut self.cores, last)).unwrap_or_default()
    }

    pub fn addresses(&mut self, core: u32) -> Vec<Vec<u64>> {
        Core::at(&mut self.cores, core).addresses()
    }

    /// Runs rounds until a condition holds, a limit passes or nothing can go on.
    pub fn advance(
        &mut self,
        (until, wall, cycle): (Until, Duration, u64),
        world: &mut World,
        pool: &mut ThreadPool,
        interrupt: &Interrupt,
    ) -> Reply {
        let start = Instant::now();
        let mut rounds = 0_u64;
        let waited = loop {
            if self.fault.is_some() {
                break None;
            }
            if let Some(time) = self.holds(until, world) {
                self.host_clock = self.host_clock.max(time);
                break Some(Waited::Done);
            }
            let (now, second) = self.earliest();
            if now == NEVER {
                break Some(Waited::Stalled);
            }
            // Reading the clock costs as much as a small round, and only those come in numbers.
            let late = || (rounds % 8 == 7 || self.running.len() > 2) && start.elapsed() >= wall;
            if now >= cycle || (rounds > 0 && late()) {
                self.host_clock = self.host_clock.max(now.min(cycle));
                break Some(Waited::TimedOut);
            }
            if rounds > 0 && (interrupt.raised() || self.prints.len() > MAX_PRINTS) {
                break None;
            }
            self.round(now, second, world, pool);
            rounds += 1;
        };
        self.prints.sort_by_key(|(time, print)| (*time, print.core));
        let prints = self.prints.drain(..).map(|(_, print)| print).collect();
        let (warnings, fault) = (mem::take(&mut self.warnings), self.fault.clone());
        Reply::Advanced { waited, clock: self.host_clock, prints, warnings, fault }
    }

    /// The time from which a condition holds, if it does.
    fn holds(&mut self, until: Until, world: &World) -> Option<u64> {
        match until {
            Until::Word { core, address, reaches } => {
                let core = Core::at(&mut self.cores, core);
                has_reached(core.l1.word(address, &world.dram), reaches).then_some(core.changed)
            }
            Until::Returned if self.busy.is_empty() => self
                .cores
                .iter_mut()
                .try_fold(0, |last, core| Some(Core::of(core).returned()?.max(last))),
            Until::Returned => None,
        }
    }

    /// The earliest time at which a core has work, and the earliest for any other core. A give-up
    /// limit counts only once real work has reached it; if there is none, the launch has stalled.
    fn earliest(&mut self) -> (u64, u64) {
        loop {
            let times = self.busy.iter().map(|&core| self.next[core as usize]);
            let two = |(a, b): (u64, u64), time: u64| (a.min(time), b.min(a.max(time)));
            let (first, second) = times.fold((NEVER, NEVER), two);
            if first == NEVER || first < self.first_limit {
                return (first, second);
            }
            self.first_limit = NEVER;
            for core in 0..self.cores.len() as u32 {
                Core::at(&mut self.cores, core).expire(first);
                self.reschedule(core);
            }
        }
    }

    fn reschedule(&mut self, index: u32) {
        let core = Core::at(&mut self.cores, index);
        self.first_limit = self.first_limit.min(core.limit());
        let next = core.next();
        match (mem::replace(&mut self.next[index as usize], next), next) {
            (NEVER, NEVER) => {}
            (NEVER, _) => self.busy.push(index),
            (_, NEVER) => self.busy.retain(|&core| core != index),
            _ => {}
        }
    }

    fn round(&mut self, now: u64, second: u64, world: &mut World, pool: &mut ThreadPool) {
        let window = WINDOW_PER_CORE * self.busy.len() as u64;
        let window = window.max(self.fabric.carried / BYTES_PER_WINDOW_CYCLE).min(WIDEST_WINDOW);
        let window = if self.untimed { UNTIMED_WINDOW } else { window };
        // A core with nobody near it in time can run on, until it sends something.
        let horizon = second.min(now + RUN_AHEAD).max(now + window).min(self.first_limit);
        self.running.clear();
        self.running.extend(self.busy.iter().filter(|&&core| self.next[core as usize] < horizon));

        let run = |cores: &[Mutex<Core>], which: &[u32], world: &World, pool: &mut ThreadPool| {
            pool.run_with_affinity(which.len(), |index| which[index] as usize, &|index, unit| {
                let mut core =
                    cores[which[index] as usize].lock().expect("the worker aborts on a panic");
                core.run(horizon, window, horizon + RUN_AHEAD, world, unit);
            });
        };
        // X280 cores share memory, so they come last and one at a time.
        let mut tensix = self.running.len();
        if world.threads {
            let dispatcher = world.settings.columns * world.settings.rows;
            self.running.sort_by_key(|&core| core > dispatcher);
            tensix = self.running.partition_point(|&core| core <= dispatcher);
        }
        run(&self.cores, &self.running[..tensix], world, pool);
        for place in tensix..self.running.len() {
            let index = self.running[place];
            run(&self.cores, &[index], world, pool);
            while let Some(region) = Core::at(&mut self.cores, index).end_thread_turn() {
                self.unalias(region, world);
                run(&self.cores, &[index], world, pool);
            }
        }

        for &index in &self.running {
            let core = Core::at(&mut self.cores, index);
            self.fabric.collect(core);
            self.prints.append(&mut core.prints);
            self.warnings.append(&mut core.warnings);
            // Of several faults in one round, report that of the lowest core.
            let lower = |known: &Finding| index < known.marks[0].core;
            if core.fault.is_some() && self.fault.as_ref().is_none_or(lower) {
                self.fault = core.fault.clone();
            }
        }
        self.fabric.carry(&mut self.cores, world, pool, |core| self.reached.push(core));
        if self.fault.is_none() && self.fabric.races.fault.is_some() {
            self.fault = self.fabric.races.fault.take();
        }
        self.log.iter_mut().for_each(|log| log.end_round(&mut self.cores, &self.running));
        world.dram.round += 1;
        for place in 0..self.running.len() {
            Core::at(&mut self.cores, self.running[place]).end_round();
            self.reschedule(self.running[place]);
        }
        while let Some(core) = self.reached.pop() {
            self.reschedule(core);
        }
    }
}
