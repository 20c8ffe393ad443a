//! A launch, run in rounds.
//!
//! In a round, each core within a window of the earliest clock runs by itself, on any thread. Then
//! the fabric's stations time what they sent, in parallel with each other and with compute kernels
//! whose turns were deferred. Every choice here depends on modelled time alone, so results and times
//! do not depend on the number of threads, or on when the host interrupts.

use std::{
    fs::File,
    iter, mem,
    ops::Range,
    sync::Mutex,
    time::{Duration, Instant},
};

use komorebi_faults::has_reached;

use crate::{
    channel::Interrupt,
    machine::{BankAddress, Core, Fabric, HOST_POST, L1, L1Map, Log, NEVER, Slice, World},
    native::{Batches, LinkedImage, ThreadPool},
    protocol::{
        Finding, Launch, Notice, Print, Reply, State, Until, Waited, layout, recording::Recording,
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
/// Fewer are timed sooner than another thread could help.
const MANY_TRANSFERS: usize = 64;
/// Stations' keys start here, away from those of the first cores, which do most deferred work.
const STATION_KEYS: usize = 48;
/// Lines that may pile up before the host is handed them.
const MAX_PRINTS: usize = 1024;

#[derive(Clone, Copy)]
enum Job {
    Station(usize),
    Compute(u32),
}

/// A launch, from its start until the host finishes it.
pub struct ActiveLaunch {
    cores: Vec<Mutex<Core>>,
    fabric: Fabric,
    log: Option<Log>,
    /// For each core, [`Core::next`].
    next: Vec<u64>,
    /// The cores for which that is not `NEVER`, in rising order.
    busy: Vec<u32>,
    /// No give-up limit lies before this.
    first_limit: u64,
    /// The time of the last thing that the host saw or did.
    host_clock: u64,
    /// The last round took its cores from the highest down.
    backwards: bool,
    /// Scratch: the cores that run in this round, and the jobs of its second part.
    running: Vec<u32>,
    jobs: Vec<Job>,
    /// Those of a round's two parts.
    core_batches: Batches,
    station_batches: Batches,
    prints: Vec<(u64, Print)>,
    warnings: Vec<Finding>,
    fault: Option<Finding>,
}

impl ActiveLaunch {
    /// `kept` has the L1 of the first cores, from an earlier launch. The error says why this one is
    /// impossible.
    pub fn new(
        launch: Launch,
        (file, kept): (&File, &mut Vec<L1>),
        world: &mut World,
    ) -> Result<Self, String> {
        world.dram.reset();
        world.untimed = launch.untimed;
        world.l1_map = L1Map::new(&launch);
        launch.tensors.iter().for_each(|&tensor| world.dram.insert(tensor));
        if world.settings.poison {
            world.dram.lay_out_poison(launch.groups.iter().flat_map(|group| &group.buffers));
        }
        let images = launch.images.into_iter().map(|image| LinkedImage::new(image, &SERVICES));
        world.images = images.collect::<Result<_, _>>()?;
        world.programs = launch.groups;

        let (columns, rows) = (world.settings.columns, world.settings.rows);
        let dispatcher = columns * rows;
        world.threads = world.programs.iter().any(|group| group.first > dispatcher);
        let last = dispatcher + if world.threads { layout::X280_CORES } else { 0 };
        let mut cores: Vec<Mutex<Core>> = Vec::with_capacity(last as usize + 1);
        let mut kept = kept.drain(..);
        let load = |index: u32| {
            let l1 = kept.next().map_or_else(|| L1::map(file, index), Ok)?;
            let mut core = Core::new(index, layout::noc(index, columns, rows), l1);
            match world.programs.iter().find(|it| it.cores().contains(&index)) {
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
            fabric: Fabric::new(&mut cores, world),
            log: launch.record.map(|record| Log::new(record, &mut cores, &world.settings)),
            next: vec![NEVER; cores.len()],
            cores,
            first_limit: NEVER,
            busy: Vec::new(),
            host_clock: 0,
            backwards: false,
            running: Vec::new(),
            jobs: Vec::new(),
            core_batches: Batches::new(),
            station_batches: Batches::new(),
            prints: Vec::new(),
            warnings: Vec::new(),
            fault: None,
        };
        (0..=last).for_each(|core| machine.reschedule(core));
        Ok(machine)
    }

    /// Gives each core's L1 for the next launch. Mapping it again would cost a fault for each page.
    pub fn finish(self) -> Vec<L1> {
        let cores = self.cores.into_iter().filter_map(|core| core.into_inner().ok());
        cores.map(|core| core.l1).collect()
    }

    pub fn notify(&mut self, notice: Notice, world: &mut World) {
        match notice {
            Notice::Allocated { tensor } => world.dram.insert(tensor),
            Notice::Freed { address } => {
                world.dram.remove(address).into_iter().for_each(|gone| self.fabric.forget(gone));
            }
            Notice::L1Taken { block } => drop(world.l1_map.blocks.insert(block.start, block.end)),
            Notice::L1Freed { address } => drop(world.l1_map.blocks.remove(&address)),
            Notice::Posted { core, address, bytes } => {
                self.host_clock += HOST_POST;
                Core::at(&mut self.cores, core).post(self.host_clock, address, &bytes.0);
                self.reschedule(core);
            }
            Notice::Sequence { request, start } => {
                self.log.iter_mut().for_each(|log| log.set_start(request, start));
            }
        }
    }

    /// The host is about to change a tensor.
    pub fn unalias(&mut self, address: u32, world: &mut World) {
        Core::unalias_all(&mut self.cores, BankAddress::new(0, address), false, &mut world.dram);
    }

    pub fn states(&mut self) -> Vec<State> {
        self.cores.iter_mut().flat_map(|core| Core::of(core).states()).collect()
    }

    pub fn take_recording(&mut self, last: bool, world: &World) -> Recording {
        self.log
            .as_mut()
            .map(|log| log.take(&mut self.cores, &world.dram, last))
            .unwrap_or_default()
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
        self.log.iter_mut().for_each(Log::resume);
        let mut rounds = 0_u64;
        world.changes += 1;
        let waited = loop {
            if self.fault.is_some() {
                break None;
            }
            if let Some(time) = self.holds(until, world) {
                self.host_clock = self.host_clock.max(time);
                break Some(Waited::Done);
            }
            let (now, second) = self.earliest();
            if self.busy.iter().all(|&core| Core::at(&mut self.cores, core).polls_in_vain(world)) {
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
            (NEVER, _) => self.busy.insert(self.busy.partition_point(|&it| it < index), index),
            (_, NEVER) => _ = self.busy.remove(self.busy.partition_point(|&it| it < index)),
            _ => {}
        }
    }

    fn round(&mut self, now: u64, second: u64, world: &mut World, pool: &mut ThreadPool) {
        let window = WINDOW_PER_CORE * self.busy.len() as u64;
        let window = window.max(self.fabric.carried / BYTES_PER_WINDOW_CYCLE).min(WIDEST_WINDOW);
        let window = if world.untimed { UNTIMED_WINDOW } else { window };
        // A core with nobody near it in time can run on, until it sends something.
        let horizon = second.min(now + RUN_AHEAD).max(now + window).min(self.first_limit);
        self.running.clear();
        self.running.extend(self.busy.iter().filter(|&&core| self.next[core as usize] < horizon));

        let (run_ahead_limit, defers_compute) = (horizon + RUN_AHEAD, self.busy.len() > 1);
        self.run_cores(Slice { horizon, window, run_ahead_limit, defers_compute }, world, pool);
        self.fabric.collect(&mut self.cores, &self.running, world);
        self.run_stations(world, pool);
        let race = self.fabric.finish(&mut self.cores, world, pool);
        if let Some(log) = &mut self.log {
            log.end_round(&mut self.cores, &self.running, &world.dram);
        }
        world.dram.end_round();
        for place in 0..self.running.len() {
            let core = Core::at(&mut self.cores, self.running[place]);
            self.prints.append(&mut core.prints);
            self.warnings.append(&mut core.warnings);
            // Of several faults in one round, report that of the lowest core.
            if self.fault.is_none() && core.fault.is_some() {
                self.fault = core.fault.as_deref().cloned();
            }
            core.end_round();
            world.changes += u64::from(mem::take(&mut core.progressed));
            if let Some(tensor) = core.outbox.claim.take() {
                Core::unalias_all(
                    &mut self.cores,
                    BankAddress::new(0, tensor),
                    true,
                    &mut world.dram,
                );
            }
            self.reschedule(self.running[place]);
        }
        if self.fault.is_none() && race.is_some() {
            self.fault = race;
        }
        while let Some(core) = self.fabric.next_reached() {
            self.reschedule(core);
        }
    }

    fn run_cores(&mut self, slice: Slice, world: &mut World, pool: &mut ThreadPool) {
        // The cores that ran last are still in the host's caches, so they run first.
        self.backwards ^= true;
        let (backwards, per_home) = (self.backwards, if self.running.len() > 64 { 10 } else { 1 });
        let run = |this: &mut Self, which: Range<usize>, world: &World, pool: &mut ThreadPool| {
            let (cores, which) = (&this.cores, &this.running[which]);
            let core = |index| which[if backwards { which.len() - 1 - index } else { index }];
            pool.run_with_affinity(
                which.len(),
                &mut this.core_batches,
                |index| core(index) as usize / per_home,
                &|index, unit| Core::lock(cores, core(index)).run(slice, world, unit),
            );
        };
        // X280 cores share memory, so they come last and one at a time.
        let dispatcher = world.settings.dispatcher();
        let tensix = self.running.partition_point(|&core| core <= dispatcher);
        run(self, 0..tensix, world, pool);
        for place in tensix..self.running.len() {
            let index = self.running[place];
            run(self, place..place + 1, world, pool);
            while let Some(region) = Core::at(&mut self.cores, index).end_thread_turn() {
                self.unalias(region, world);
                run(self, place..place + 1, world, pool);
            }
        }
    }

    /// Runs the fabric's stations, and beside them all deferred compute kernels if one is needed.
    fn run_stations(&mut self, world: &World, pool: &mut ThreadPool) {
        let Self { cores, fabric, busy, running, jobs, station_batches, .. } = self;
        let rest = |bits: &u32| Some(bits & bits.wrapping_sub(1));
        let stations = iter::successors(Some(fabric.busy), rest).take_while(|&bits| bits != 0);
        let stations = stations.map(|bits| bits.trailing_zeros() as usize);
        jobs.clear();
        if fabric.transfers() < MANY_TRANSFERS {
            stations.for_each(|station| fabric.serve(station, world));
        } else {
            jobs.extend(stations.map(Job::Station));
        }
        if running.iter().any(|&core| Core::at(cores, core).needs_compute()) {
            let deferred = busy.iter().filter(|&&core| Core::at(cores, core).deferred.is_some());
            for &core in deferred {
                jobs.push(Job::Compute(core));
                if let Err(place) = running.binary_search(&core) {
                    running.insert(place, core);
                }
            }
        }
        // Short jobs go last, where they even out the threads.
        jobs.sort_by_key(|job| matches!(job, Job::Station(Fabric::NOCS..)));
        let home = |index: usize| match jobs[index] {
            Job::Station(station) => station + STATION_KEYS,
            Job::Compute(core) => core as usize,
        };
        pool.run_with_affinity(
            jobs.len(),
            station_batches,
            home,
            &|index, unit| match jobs[index] {
                Job::Station(station) => fabric.serve(station, world),
                Job::Compute(core) => Core::lock(cores, core).run_deferred(world, unit),
            },
        );
    }
}
