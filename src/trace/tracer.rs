//! Tells the device what to record of each launch, and gathers what it has.

use std::{
    mem,
    ops::Range,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use komorebi_device::{
    Device,
    recording::{Deed, Record, Recording, Shares},
};

use super::{Data, Launch, Placed, Trace, Worker, file::TraceFile};
use crate::{
    Error, Limit, Program, Result, Target, console,
    machine::{Machine, lock},
};

const DEFAULT_CAP: usize = 250_000;
/// That many cross from the emulator's worker in one message.
const MOST_EVENTS: usize = 4_000_000;

/// What a session is asked to trace.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub on: bool,
    pub file: Option<PathBuf>,
    pub cap: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct Tracer {
    file: Option<TraceFile>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// If the session is traced.
    data: Option<Arc<Data>>,
    /// The launch that is being recorded, and whether it is also the last of the data's.
    current: Option<(Launch, bool)>,
    /// How many [`Tally`]s live, and what has been recorded since one last asked.
    tallies: usize,
    tallied: Shares,
}

impl Tracer {
    pub fn new(Settings { on, file, cap }: Settings, target: Target) -> Result<Self> {
        let (on, cap) = (on || file.is_some(), cap.unwrap_or(DEFAULT_CAP));
        if !(1..=MOST_EVENTS).contains(&cap) {
            let name = "a trace's cap (KOMOREBI_TRACE_CAP)";
            return Err(Error::setting(name, cap, format!("give 1 to {MOST_EVENTS} events")));
        }
        if on && target != Target::Emulator {
            let what =
                "with a trace (KOMOREBI_TRACE), which is the emulator's; leave it out".into();
            return Err(Error::Unsupported { target, what });
        }
        let file = file.as_deref().map(TraceFile::new).transpose()?;
        let data = on.then(|| Arc::new(Data { cap: cap as u64, ..Data::default() }));
        Ok(Self { file, state: Mutex::new(State { data, ..State::default() }) })
    }

    /// These programs are about to be launched, by the holder of the machine's claim.
    pub fn begin<'a>(
        &self,
        device: &dyn Device,
        programs: impl Iterator<Item = (&'a Program, Range<u32>)> + Clone,
    ) {
        let mut state = lock(&self.state);
        let unmodelled = programs.clone().any(|(program, _)| program.uses_vectors());
        if state.data.is_none() && (state.tallies == 0 || unmodelled) {
            return device.record(None);
        }
        let placed = |(program, cores): (&Program, _)| Placed {
            name: program.name().into(),
            handlers: program.handlers().map(|(name, number)| (name.into(), number)).collect(),
            cores,
        };
        let programs = programs.map(placed).collect();
        let launch = Launch { programs, unmodelled, ..Launch::default() };
        let (mut record, mut kept) = (Record::default(), false);
        if let Some(data) = state.data.as_mut().map(Arc::make_mut) {
            // A launch is an event too.
            kept = data.kept < data.cap;
            data.launches.extend(kept.then(|| launch.clone()));
            *(if kept { &mut data.kept } else { &mut data.dropped }) += 1;
            data.unmodelled |= unmodelled;
            // The last tenth is for commands and handlers, which end after their waits and transfers.
            let most_spans = data.cap - data.kept;
            let most_details = most_spans.saturating_sub(data.cap / 10);
            record = Record { traced: true, most_details, most_spans };
        }
        state.current = Some((launch, kept));
        device.record(Some(record));
    }

    /// The launch is that of the run with this id.
    pub fn identify(&self, run: u64) {
        if let State { data: Some(data), current: Some((_, true)), .. } = &mut *lock(&self.state)
            && let Some(launch) = Arc::make_mut(data).launches.last_mut()
        {
            launch.run = Some(run);
        }
    }

    /// The device has finished the launch.
    pub fn end(&self, device: &dyn Device) {
        let mut state = lock(&self.state);
        state.gather(device);
        state.current = None;
    }

    pub fn trace(&self, device: &dyn Device) -> Option<Trace> {
        let mut state = lock(&self.state);
        state.gather(device);
        state.data.clone().map(Trace)
    }
}

/// The session has closed.
impl Drop for Tracer {
    fn drop(&mut self) {
        let (Some(file), Some(data)) = (&self.file, lock(&self.state).data.take()) else { return };
        // A session that ran nothing must not replace the trace of one that did.
        if data.launches.is_empty() {
            return;
        }
        let trace = Trace(data);
        let said = match file.write(&trace) {
            Ok(()) => format!("{}\nwrote {}", trace.profile(), file.path.display()),
            Err(error) => format!("warning: {error}"),
        };
        console::eprint_line(said);
    }
}

impl State {
    fn gather(&mut self, device: &dyn Device) {
        let Some((launch, kept)) = &self.current else { return };
        for recording in device.take_recordings() {
            if !launch.unmodelled {
                self.tallied += recording.shares;
            }
            if let Some(data) = &mut self.data {
                Arc::make_mut(data).add(recording, launch, *kept);
            }
        }
    }
}

impl Data {
    fn add(&mut self, mut recording: Recording, launch: &Launch, kept: bool) {
        let number = |site| {
            *self.site_numbers.entry(site).or_insert_with_key(|site| {
                self.sites.push(site.clone());
                self.sites.len() - 1
            })
        };
        let numbers: Vec<_> = recording.sites.into_iter().map(number).collect();
        self.dropped = self.dropped.saturating_add(recording.dropped);
        if let Some(stored) = self.launches.last_mut().filter(|_| kept) {
            recording.spans.truncate((self.cap - self.kept) as usize);
            for span in &mut recording.spans {
                if let Deed::Wait { site: Some(site), .. } = &mut span.deed {
                    *site = numbers[*site];
                }
            }
            self.kept += recording.spans.len() as u64;
            stored.spans.append(&mut recording.spans);
            stored.cut = stored.cut.or(recording.cut);
        }
        if launch.unmodelled {
            return;
        }
        self.shares += recording.shares;
        self.commands = self.commands.saturating_add(recording.commands);
        self.dram_bytes = self.dram_bytes.saturating_add(recording.dram_bytes);
        self.dram_peak = recording.dram_peak;
        for line in recording.lines {
            let Some(Placed { name, .. }) = launch.program_on(line.core) else { continue };
            let worker = Worker { program: Arc::clone(name), kernel: line.kernel, core: line.core };
            let place = (line.cause, line.site.map(|site| numbers[site]));
            *self.costs.entry(worker).or_default().entry(place).or_default() += line.cost;
        }
    }
}

/// Finds what limits the launches that start while it lives.
#[derive(Debug)]
pub(crate) struct Tally(Arc<Machine>);

impl Tally {
    pub fn start(machine: &Arc<Machine>) -> Self {
        lock(&machine.tracer.state).tallies += 1;
        Self(Arc::clone(machine))
    }

    /// The limit of what has ended since the last call.
    pub fn take_limit(&self) -> Option<Limit> {
        let mut state = lock(&self.0.tracer.state);
        state.gather(&*self.0.device);
        Limit::of(mem::take(&mut state.tallied))
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        lock(&self.0.tracer.state).tallies -= 1;
    }
}
