//! Tells the device what to record of each launch, and collects the recordings. [`crate::trace`]
//! presents them.

use std::{
    collections::{BTreeMap, HashMap},
    mem,
    sync::{Arc, Mutex},
};

use komorebi_device::{
    Inspector, lock,
    recording::{
        Cause, Cost, LineCost, RecordOptions, Recording, Span, SpanKind, Totals, WallCost,
    },
};

use super::traced_names::{Row, TracedProgram, TracedSequence};
use crate::{Error, Kernel, Result, Site};

const DEFAULT_CAP: usize = 250_000;
/// The most that fit in one message from the emulator's worker.
const MAX_EVENTS: usize = 4_000_000;
/// Rows of wall times beyond these are added to [`Row::Others`].
const MAX_ROWS: usize = 100_000;

/// Everything that a traced session has recorded.
#[derive(Clone, Debug, Default)]
pub(crate) struct Data {
    /// The most events that it keeps, how many it has, and how many it had no room for.
    pub cap: u64,
    pub kept: u64,
    pub dropped: u64,
    pub launches: Vec<TracedLaunch>,
    pub sites: Vec<Site>,
    pub site_numbers: HashMap<Site, usize>,
    /// This and the totals below cover every modelled launch, even beyond the cap.
    pub totals: Totals,
    /// Every cycle of the kernels' handlers, and those of the critical path.
    pub lines: BTreeMap<LineKey, Cost>,
    pub path: BTreeMap<LineKey, Cost>,
    pub zones: BTreeMap<u64, String>,
    /// For each program, the buffers that its broadcasts fill.
    pub broadcasts: BTreeMap<Arc<str>, Vec<u32>>,
    /// The totals of the launches with no modelled time, also beyond the cap.
    pub wall_times: BTreeMap<Row, WallCost>,
}

/// One cause at one line of a program's kernel, on any core.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LineKey {
    pub program: Arc<str>,
    pub kernel: Kernel,
    pub cause: Cause,
    pub site: Option<usize>,
    pub zone: u64,
}

/// A load or a plain launch. Its times count from its own start.
#[derive(Clone, Debug, Default)]
pub(crate) struct TracedLaunch {
    /// For a load, its run's id.
    pub run: Option<u64>,
    pub programs: Vec<TracedProgram>,
    /// It is untimed, or uses vectors, which the model does not cover.
    pub unmodelled: bool,
    pub spans: Vec<Span>,
    /// The time at which events began to be dropped.
    pub cut: Option<u64>,
}

impl TracedLaunch {
    pub fn programs_on(&self, core: u32) -> impl Iterator<Item = &TracedProgram> {
        self.programs.iter().filter(move |program| program.cores.contains(&core))
    }
}

/// Gets the data when the session closes.
pub(crate) type OnClose = Box<dyn FnOnce(Arc<Data>) + Send + Sync>;

pub(crate) struct Tracer {
    on_close: Option<OnClose>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// `None` unless the session is traced.
    data: Option<Arc<Data>>,
    /// The launch that is being recorded, and whether `data.launches` had room for it.
    current: Option<(TracedLaunch, bool)>,
    /// The sequences that are loaded in it, if it records wall times.
    sequences: Vec<TracedSequence>,
    comparisons: isize,
    totals: Totals,
}

impl Tracer {
    pub fn new(on: bool, cap: Option<usize>, on_close: Option<OnClose>) -> Result<Self> {
        let cap = cap.unwrap_or(DEFAULT_CAP);
        if !(1..=MAX_EVENTS).contains(&cap) {
            let name = "a trace's cap (KOMOREBI_TRACE_CAP)";
            return Err(Error::setting(name, cap, format!("give 1 to {MAX_EVENTS} events")));
        }
        let data = on.then(|| Arc::new(Data { cap: cap as u64, ..Data::default() }));
        Ok(Self { on_close, state: Mutex::new(State { data, ..State::default() }) })
    }

    /// Call this just before a launch. `unmodelled` says that it has no modelled time.
    pub fn begin(
        &self,
        device: &dyn Inspector,
        programs: impl Iterator<Item = TracedProgram>,
        unmodelled: bool,
    ) {
        let mut state = lock(&self.state);
        if state.data.is_none() && (state.comparisons == 0 || unmodelled) {
            return device.record(None);
        }
        let programs = programs.collect();
        let launch = TracedLaunch { programs, unmodelled, ..TracedLaunch::default() };
        let (mut record, mut kept) = (RecordOptions::default(), false);
        if let Some(data) = state.data.as_mut().map(Arc::make_mut) {
            // A launch counts as one event.
            kept = data.kept < data.cap;
            data.launches.extend(kept.then(|| launch.clone()));
            *(if kept { &mut data.kept } else { &mut data.dropped }) += 1;
            // The last tenth of the cap is kept for commands and handlers, since they are recorded
            // after the waits and transfers inside them.
            let max_spans = data.cap - data.kept;
            let max_details = max_spans.saturating_sub(data.cap / 10);
            record = RecordOptions { traced: true, max_details, max_spans, wall_times: unmodelled };
        }
        state.current = Some((launch, kept));
        device.record(Some(record));
    }

    /// Records that the current launch belongs to the run with this id.
    pub fn identify(&self, run: u64) {
        if let State { data: Some(data), current: Some((_, true)), .. } = &mut *lock(&self.state)
            && let Some(launch) = Arc::make_mut(data).launches.last_mut()
        {
            launch.run = Some(run);
        }
    }

    /// If the current launch records wall times, keeps a sequence's names and returns its number.
    pub fn add_sequence(&self, names: impl FnOnce() -> TracedSequence) -> Option<u32> {
        let State { data, current, sequences, .. } = &mut *lock(&self.state);
        (data.is_some() && current.as_ref()?.0.unmodelled).then(|| {
            sequences.push(names());
            sequences.len() as u32 - 1
        })
    }

    /// Call this once the device has finished the launch.
    pub fn end(&self, device: Option<&dyn Inspector>) {
        let mut state = lock(&self.state);
        state.collect(device);
        state.current = None;
        state.sequences.clear();
    }

    /// All that has been recorded so far, if the session is traced.
    pub fn data(&self, device: Option<&dyn Inspector>) -> Option<Arc<Data>> {
        let mut state = lock(&self.state);
        state.collect(device);
        state.data.clone()
    }

    /// While any comparison is running, launches record their [`Totals`] even without a trace.
    pub fn count_comparisons(&self, change: isize) {
        lock(&self.state).comparisons += change;
    }

    /// The totals of the work that has ended since the last call.
    pub fn take_totals(&self, device: Option<&dyn Inspector>) -> Totals {
        let mut state = lock(&self.state);
        state.collect(device);
        mem::take(&mut state.totals)
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        if let (Some(on_close), Some(data)) = (self.on_close.take(), lock(&self.state).data.take())
        {
            on_close(data);
        }
    }
}

impl State {
    fn collect(&mut self, device: Option<&dyn Inspector>) {
        let Some((launch, kept)) = &self.current else { return };
        for (recording, sites) in device.map(Inspector::take_recordings).unwrap_or_default() {
            if !launch.unmodelled {
                self.totals += &recording.totals;
            }
            if let Some(data) = self.data.as_mut().map(Arc::make_mut) {
                for &(activity, cost) in &recording.activities {
                    data.add_wall_time(Row::of(activity, &launch.programs, &self.sequences), cost);
                }
                data.add(recording, sites, launch, *kept);
            }
        }
    }
}

impl Data {
    fn add_wall_time(&mut self, row: Row, cost: WallCost) {
        let fits = self.wall_times.len() < MAX_ROWS || self.wall_times.contains_key(&row);
        let row =
            if fits || matches!(row, Row::Switches | Row::Between) { row } else { Row::Others };
        *self.wall_times.entry(row).or_default() += cost;
    }

    fn add(
        &mut self,
        mut recording: Recording,
        sites: Vec<Site>,
        launch: &TracedLaunch,
        kept: bool,
    ) {
        let number = |site| {
            *self.site_numbers.entry(site).or_insert_with_key(|site| {
                self.sites.push(site.clone());
                self.sites.len() - 1
            })
        };
        let numbers: Vec<_> = sites.into_iter().map(number).collect();
        self.zones.append(&mut recording.zones);
        self.dropped = self.dropped.saturating_add(recording.dropped);
        if let Some(stored) = self.launches.last_mut().filter(|_| kept) {
            recording.spans.truncate((self.cap - self.kept) as usize);
            for span in &mut recording.spans {
                if let SpanKind::Wait { site: Some(site), .. } = &mut span.kind {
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
        self.totals += &recording.totals;
        for program in &launch.programs {
            self.broadcasts.insert(Arc::clone(&program.name), program.broadcasts.clone());
        }
        for (sums, lines) in [(&mut self.lines, recording.lines), (&mut self.path, recording.path)]
        {
            for LineCost { core, resident, kernel, cause, site, zone, cost } in lines {
                let Some(program) = launch.programs_on(core).nth(resident) else { continue };
                let (program, site) = (Arc::clone(&program.name), site.map(|site| numbers[site]));
                *sums.entry(LineKey { program, kernel, cause, site, zone }).or_default() += cost;
            }
        }
    }
}
