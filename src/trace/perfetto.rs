//! A trace in Chrome's JSON format, which Perfetto opens.
//!
//! Each core is a process and each kernel a thread, on which zones and waits nest in handlers. Commands and
//! transfers overlap freely, so they are asynchronous events. Launches follow one another on the
//! time axis.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt::{self, Display},
    io::{self, Write},
};

use komorebi_device::{
    CYCLES_PER_SECOND,
    recording::{Route, Span, SpanKind},
};
use serde_json::{Value, json};

use super::{causes::awaited, profile, summary::OPENING};
use crate::{
    Kernel,
    base::{abi, text},
    chip::tracer::{Data, TracedLaunch},
};

/// The process of loads, launches and commands. Core `n` is process `FIRST_CORE + n`.
const DISPATCHER: u64 = 1;
const FIRST_CORE: u64 = 1000;
/// Cycles between one launch and the next.
const GAP: u64 = 1350;

/// Whole nanoseconds, so that no rounding lets a slice stick out of its parent. They are written as
/// microseconds.
#[derive(Clone, Copy)]
struct Time(u128);

impl Time {
    fn of(cycles: u64) -> Self {
        Self(u128::from(cycles) * 1_000_000_000 / u128::from(CYCLES_PER_SECOND))
    }
}

impl Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// A transfer's name, and its far end as fields.
fn far_end(route: Route) -> (&'static str, String) {
    match route {
        Route::ReadDram { bank } => ("DRAM read", format!(r#""bank":{bank}"#)),
        Route::WriteDram { bank } => ("DRAM write", format!(r#""bank":{bank}"#)),
        Route::ReadCore { core } => ("core read", format!(r#""core":{core}"#)),
        Route::WriteCore { core } => ("core write", format!(r#""core":{core}"#)),
        Route::Increment { core } => ("increment", format!(r#""core":{core}"#)),
        Route::Multicast { columns, rows } => {
            ("multicast", format!(r#""columns":{columns},"rows":{rows}"#))
        }
    }
}

/// A kernel's process and thread. Perfetto wants threads' numbers to differ between processes.
fn track(core: u32, kernel: Kernel) -> (u64, u64) {
    let process = FIRST_CORE + u64::from(core);
    (process, 10 * process + kernel as u64)
}

/// Writes the events. Users' names are passed as [`Value`]s, so they are always quoted.
struct Writer<W> {
    out: W,
    /// Where the launch that is being written begins.
    offset: u64,
    async_events: u64,
}

impl<W: Write> Writer<W> {
    fn time(&self, cycles: u64) -> Time {
        Time::of(self.offset.saturating_add(cycles))
    }

    fn name(&mut self, kind: &str, (pid, tid): (u64, u64), name: &str) -> io::Result<()> {
        let args = json!({ "name": name });
        write!(
            self.out,
            ",\n{{\"ph\":\"M\",\"name\":\"{kind}_name\",\"pid\":{pid},\"tid\":{tid},"
        )?;
        write!(self.out, "\"args\":{args}}}")
    }

    /// Asks the viewer to list processes by their numbers.
    fn sort_index(&mut self, pid: u64) -> io::Result<()> {
        let args = json!({ "sort_index": pid });
        let event = json!({ "ph": "M", "name": "process_sort_index", "pid": pid, "args": args });
        write!(self.out, ",\n{event}")
    }

    fn slice(
        &mut self,
        (category, name): (&str, &Value),
        (pid, tid): (u64, u64),
        (start, end): (u64, u64),
        args: &dyn Display,
    ) -> io::Result<()> {
        let (ts, dur) = (self.time(start), Time(self.time(end).0 - self.time(start).0));
        write!(
            self.out,
            ",\n{{\"ph\":\"X\",\"cat\":\"{category}\",\"name\":{name},\"pid\":{pid},"
        )?;
        write!(self.out, "\"tid\":{tid},\"ts\":{ts},\"dur\":{dur},\"args\":{args}}}")
    }

    fn async_event(
        &mut self,
        (category, name): (&str, &Value),
        (pid, tid): (u64, u64),
        (start, end): (u64, u64),
        args: &dyn Display,
    ) -> io::Result<()> {
        self.async_events += 1;
        let (id, start, end) = (self.async_events, self.time(start), self.time(end));
        let both = format!(
            r#""cat":"{category}","name":{name},"id2":{{"local":"{id:#x}"}},"pid":{pid},"tid":{tid}"#
        );
        write!(self.out, ",\n{{\"ph\":\"b\",{both},\"ts\":{start},\"args\":{args}}}")?;
        write!(self.out, ",\n{{\"ph\":\"e\",{both},\"ts\":{end}}}")
    }

    /// `scope` is `t` for the thread, or `g` for the whole trace.
    fn mark(&mut self, name: &str, scope: char, (pid, tid): (u64, u64), at: u64) -> io::Result<()> {
        let (name, ts) = (json!(name), self.time(at));
        write!(self.out, ",\n{{\"ph\":\"i\",\"cat\":\"mark\",\"name\":{name},\"s\":\"{scope}\",")?;
        write!(self.out, "\"pid\":{pid},\"tid\":{tid},\"ts\":{ts}}}")
    }

    /// `places` has the arguments of a wait at each site. Returns the launch's length in cycles.
    fn launch(
        &mut self,
        launch: &TracedLaunch,
        places: &[String],
        zones: &BTreeMap<u64, String>,
    ) -> io::Result<u64> {
        let length = launch.spans.iter().map(|span| span.end).max().unwrap_or(0);
        let names: Vec<_> = launch.programs.iter().map(|program| &*program.name).collect();
        let note = if launch.unmodelled {
            " (untimed, or uses vectors: times are not modelled)"
        } else {
            ""
        };
        let name = json!(names.join(" + ") + note);
        self.slice(("launch", &name), (DISPATCHER, DISPATCHER), (0, length), &"{}")?;

        let commands = launch.spans.iter().filter_map(|span| match span.kind {
            SpanKind::Command { sequence, header, .. } => {
                Some((sequence, json!(launch.handler(header))))
            }
            _ => None,
        });
        let handlers: HashMap<_, _> = commands.collect();
        // Of two slices that start together, the outer must come first.
        // Zones are recorded as they end, the innermost first.
        let mut spans: Vec<_> = launch.spans.iter().enumerate().collect();
        spans.sort_by_key(|&(place, span)| match span.kind {
            SpanKind::Body { .. } => (0, place),
            SpanKind::Zone { .. } => (1, usize::MAX - place),
            _ => (2, place),
        });
        for (_, &Span { core, kernel, start, end, kind }) in spans {
            let (track, times) = (track(core, kernel), (start, end));
            match kind {
                SpanKind::Command { sequence, header, group, ended } => {
                    let (program, cores) =
                        (launch.programs.get(header as usize >> 24), abi::cores(group));
                    let args = json!({
                        "sequence": sequence,
                        "program": program.map(|program| &*program.name),
                        "first": program.map(|program| program.cores.start + cores.start),
                        "cores": cores.len(),
                        "ended": ended,
                    });
                    let is_switch = header & 0xFF == abi::HANDLER_SWITCH;
                    let name = (if is_switch { "switch" } else { "command" }, &handlers[&sequence]);
                    self.async_event(name, (DISPATCHER, DISPATCHER), times, &args)?;
                }
                SpanKind::Body { sequence } => {
                    let program = json!(launch.programs_on(core).next().map_or("", |it| &it.name));
                    let name = ("handler", handlers.get(&sequence).unwrap_or(&program));
                    self.slice(name, track, times, &format_args!(r#"{{"sequence":{sequence}}}"#))?;
                }
                SpanKind::Report { .. } => self.mark("report", 't', track, start)?,
                SpanKind::Wait { cause, site } => {
                    let name = Value::String(format!("waits for {}", awaited(cause)));
                    let args = site.map_or("{}", |site| &places[site]);
                    self.slice(("wait", &name), track, times, &args)?;
                }
                SpanKind::Zone { zone } => {
                    let name = json!(zones.get(&zone).map_or("a zone", String::as_str));
                    self.slice(("zone", &name), track, times, &"{}")?;
                }
                SpanKind::Transfer { route, bytes, noc } => {
                    let (name, far) = far_end(route);
                    let args = format!(r#"{{"bytes":{bytes},"noc":{noc},"by":"{kernel}",{far}}}"#);
                    self.async_event(("transfer", &name.into()), track, times, &args)?;
                }
            }
        }
        Ok(length)
    }
}

impl TracedLaunch {
    /// The name of the handler in a command's header.
    fn handler(&self, header: u32) -> String {
        let (program, number) = (self.programs.get(header as usize >> 24), header & 0xFF);
        if let Some(program) = program.filter(|_| number == abi::HANDLER_SWITCH) {
            return format!("switch to {}", program.name);
        }
        let named = program.and_then(|it| it.handlers.iter().find(|(_, its)| *its == number));
        named.map_or_else(|| format!("handler {number}"), |(name, _)| name.clone())
    }
}

pub(super) fn write(data: &Data, mut out: impl Write) -> io::Result<()> {
    let about = json!({
        "clock": "modelled",
        "cap": data.cap,
        "events": data.kept,
        "dropped": data.dropped,
        "profile": profile::summary(data),
    });
    writeln!(out, "{OPENING}{about},\"traceEvents\":[")?;
    let args = json!({ "name": "commands (all times are modelled)" });
    write!(
        out,
        "{}",
        json!({ "ph": "M", "name": "process_name", "pid": DISPATCHER, "args": args })
    )?;
    let mut writer = Writer { out, offset: 0, async_events: 0 };
    writer.name("thread", (DISPATCHER, DISPATCHER), "programs")?;
    writer.sort_index(DISPATCHER)?;

    let spans = data.launches.iter().flat_map(|launch| &launch.spans);
    let spans = spans.filter(|span| !matches!(span.kind, SpanKind::Command { .. }));
    let cores: BTreeSet<_> = spans.map(|span| span.core).collect();
    for core in cores {
        writer.name("process", track(core, Kernel::Reader), &format!("core {core:03}"))?;
        writer.sort_index(track(core, Kernel::Reader).0)?;
        for kernel in Kernel::ALL {
            writer.name("thread", track(core, kernel), kernel.name())?;
        }
    }

    let place = |site: &crate::Site| json!({ "line": site.to_string(), "code": site.text.trim() });
    let places: Vec<_> = data.sites.iter().map(|site| place(site).to_string()).collect();
    let mut cut = None;
    for launch in &data.launches {
        cut = cut.or(launch.cut.map(|cut| writer.offset.saturating_add(cut)));
        let length = writer.launch(launch, &places, &data.zones)?;
        writer.offset = writer.offset.saturating_add(length).saturating_add(GAP);
    }
    if data.dropped > 0 {
        let at = cut.unwrap_or(writer.offset);
        let name = format!("the trace is cut here: {} dropped", text::count(data.dropped, "event"));
        writer.offset = 0;
        writer.mark(&name, 'g', (DISPATCHER, DISPATCHER), at)?;
    }
    writer.out.write_all(b"\n]}\n")?;
    writer.out.flush()
}
