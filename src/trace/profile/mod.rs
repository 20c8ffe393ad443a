//! A trace in a page of text: its critical path, how busy each unit was, and what edits would gain.

mod advice;
mod lines;
mod usage;

use std::cmp::Reverse;

use super::{
    summary::{Figure, Summary},
    wall_times,
};
use crate::{
    Limit,
    base::{
        text::{count, percent, plain},
        time::microseconds,
    },
    chip::tracer::Data,
};
use lines::{MIN_SHARE, Path, duration};

/// The most lines, and the most zones, that the text shows of the critical path.
const MAX_SHOWN: usize = 5;
/// The same for the figures.
const MAX_KEPT: usize = 64;

fn critical_path(data: &Data, path: &Path<'_>, limit: Limit) -> Vec<String> {
    let cycles = data.totals.shares.total();
    let mut split = Limit::split(data.totals.shares);
    split.sort_by_key(|&(limit_of, cycles)| (Reverse(cycles), limit_of != limit));
    let parts = split.iter().filter(|part| part.1 > cycles / 200);
    let parts =
        Vec::from_iter(parts.map(|&(limit, part)| format!("{limit} {}", percent(part, cycles))));
    let mut lines = vec![format!("critical path: {}", parts.join(", "))];
    let matters = |part: u64| part as f64 >= MIN_SHARE * cycles as f64;
    for line in path.lines.iter().take(MAX_SHOWN).filter(|line| matters(line.cycles)) {
        lines.push(format!("  {:>4} {}", percent(line.cycles, cycles), line.place(data)));
        lines.push(format!("       {}", line.action(data)));
    }
    let zones = path.zones.iter().take(MAX_SHOWN);
    let zones = Vec::from_iter(
        zones.map(|&(name, part)| format!("`{}` {}", plain(name), percent(part, cycles))),
    );
    lines.extend((!zones.is_empty()).then(|| format!("  by zone: {}", zones.join(", "))));
    lines
}

fn figures(data: &Data, path: &Path<'_>) -> Vec<Figure> {
    let totals = &data.totals;
    let mut all = vec![Figure::time("time", totals.shares.total())];
    let split = Limit::split(totals.shares);
    all.extend(split.map(|(limit, cycles)| Figure::time(format!("path: {limit}"), cycles)));
    // An edit moves lines, so they go by their code.
    let lines = path.lines.iter().take(MAX_KEPT);
    all.extend(lines.map(|line| Figure::time(format!("path: {}", line.code(data)), line.cycles)));
    let zones = path.zones.iter().take(MAX_KEPT);
    all.extend(zones.map(|&(name, cycles)| Figure::time(format!("path: zone `{name}`"), cycles)));
    let busy = usage::busy(totals).into_iter();
    all.extend(busy.map(|it| Figure::time(format!("busy: {}", it.name), it.most)));
    all.push(Figure::time("slowest core", totals.spread.slowest));
    all.push(Figure::time("median core", totals.spread.median));
    all.push(Figure::bytes("DRAM moved", totals.dram_bytes));
    all
}

pub(super) fn summary(data: &Data) -> Summary {
    let (totals, mut summary, mut lines) = (&data.totals, Summary::default(), Vec::new());
    if let Some(limit) = Limit::of(totals.shares) {
        let (path, cycles) = (Path::new(data), totals.shares.total());
        let commands = match totals.commands {
            0 => String::new(),
            commands => format!(" in {}", count(commands, "command")),
        };
        lines.push(format!(
            "profile: {} (modelled){commands}, limited by {limit}",
            duration(cycles)
        ));
        summary = Summary {
            time_us: microseconds(cycles),
            advice: advice::ranked(data, &path),
            figures: figures(data, &path),
            grid: totals.grid,
            busy_us: totals
                .cores
                .iter()
                .map(|(&core, it)| (core, microseconds(it.busy())))
                .collect(),
            text: String::new(),
        };
        let mut body = critical_path(data, &path, limit);
        body.extend(lines::kernels(data));
        body.extend(usage::lines(totals));
        body.extend(advice::bounds(data));
        body.extend(advice::lines(&summary.advice, summary.time_us));
        lines.extend(body.iter().map(|line| format!("  {line}")));
    }
    lines.extend(wall_times::lines(&data.wall_times));
    if lines.is_empty() {
        lines.push("profile: no command or launch has run".into());
    }
    if data.dropped > 0 {
        lines.push(format!(
            "  = note: the trace was cut, and lacks {}; its cap is {} (KOMOREBI_TRACE_CAP). This \
             profile covers them too",
            count(data.dropped, "event"),
            data.cap
        ));
    }
    Summary { text: lines.join("\n"), ..summary }
}
