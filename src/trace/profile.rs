//! A trace in a few lines of text: what limits the work, at which line, and what to try.

use std::{cmp::Reverse, collections::BTreeMap};

use komorebi_device::recording::{Cause, Cost};

use super::{perfetto::awaited, wall_times};
use crate::{
    Kernel, Limit,
    base::{
        text::{self, count, plain, time},
        time::microseconds,
    },
    chip::tracer::{Data, KernelOnCore},
};

/// Besides the bottleneck, at most this many waits are shown, each of at least this share.
const MAX_WAITS: usize = 3;
const MIN_SHARE: f64 = 0.2;
/// DRAM that is busy for this share of the time has little more to give.
const SATURATED: f64 = 0.7;
/// A barrier for fewer transfers than this mostly waits out their latency.
const FEW_TRANSFERS: f64 = 4.0;
/// A wait that happens this often in each command is more than the pipeline filling up.
const RECURRING: u64 = 4;

/// One line of a program's kernel, over the cores on which it took time.
struct Hotspot<'a> {
    program: &'a str,
    kernel: Kernel,
    cause: Cause,
    site: Option<usize>,
    cores: Vec<u32>,
    cost: Cost,
    /// The total cycles that the kernel spent in handlers on those cores.
    whole: u64,
}

fn sum(cycles: impl Iterator<Item = u64>) -> u64 {
    cycles.fold(0, u64::saturating_add)
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

impl Hotspot<'_> {
    fn share(&self) -> f64 {
        self.cost.cycles as f64 / self.whole.max(1) as f64
    }

    fn is_in(&self, placed: &KernelOnCore) -> bool {
        (self.program, self.kernel) == (&*placed.program, placed.kernel)
            && self.cores.contains(&placed.core)
    }

    /// Two lines: `arrow` and the place in the source, and then what happened there.
    fn describe(&self, arrow: &str, data: &Data) -> String {
        let (share, what) = (percent(self.share()), awaited(self.cause));
        let action = match self.cause {
            Cause::Work => format!("worked here for {share} of its time"),
            _ if self.cost.waits == 0 => format!("issued {what} for {share} of its time"),
            _ => format!("waited for {what} for {share} of its time"),
        };
        let who = match self.kernel {
            Kernel::Compute => "compute".into(),
            mover => format!("the {mover}"),
        };
        let place = match self.site.map(|site| &data.sites[site]) {
            Some(site) => {
                let file: String = site.file.chars().filter(|c| !c.is_control()).collect();
                format!("{file}:{}: {}", site.line, plain(site.text.trim()))
            }
            None => format!("in the runtime, for `{}`", plain(self.program)),
        };
        format!("  {arrow} {place}\n      {who} {action}, on {}", text::cores(&self.cores))
    }

    fn advice(&self, dram_use: f64) -> String {
        let batch = self.cost.transfers as f64 / self.cost.waits as f64;
        match self.cause {
            Cause::Dram { .. } if dram_use >= SATURATED => {
                "DRAM is near its peak, so more cores will not help; move fewer bytes, with a \
                 smaller format, or by keeping or broadcasting what is used again"
                    .into()
            }
            Cause::Dram { .. } | Cause::Noc { .. } if batch < FEW_TRANSFERS => format!(
                "a barrier here waits for {batch:.1} transfers on average, and each time for the \
                 whole way there and back; issue a block of them before one barrier, and give its \
                 buffer pages for two blocks"
            ),
            Cause::Dram { .. } => {
                "DRAM has bandwidth to spare; spread the transfers over more cores and banks, or \
                 make each larger"
                    .into()
            }
            Cause::Noc { .. } => {
                "send fewer bytes or larger pieces, share the sending among more cores, or \
                 multicast what several need"
                    .into()
            }
            Cause::Signal => {
                "cores wait for each other; signal less often and for more data, or give each \
                 something to do meanwhile"
                    .into()
            }
            Cause::Work if self.kernel == Kernel::Compute => {
                "use more cores, or make each tile cheaper: a lower fidelity, the matrix unit in \
                 place of the vector unit, or several tiles for each acquire"
                    .into()
            }
            Cause::Work => {
                "a mover runs plain C++ slowly; use more cores, or leave arithmetic to compute"
                    .into()
            }
            Cause::Pages { cb } | Cause::Room { cb } => format!(
                "the busiest kernel also waits for buffer {cb}; give that more pages, so that its \
                 two ends can work at once"
            ),
        }
    }
}

/// Every line that took time, the largest share first.
fn hotspots(data: &Data) -> Vec<Hotspot<'_>> {
    let mut all = BTreeMap::new();
    for (KernelOnCore { program, kernel, core }, costs) in &data.costs {
        let whole = sum(costs.values().map(|cost| cost.cycles));
        for (&(cause, site), &cost) in costs {
            let (kernel, cores) = (*kernel, Vec::new());
            let empty =
                Hotspot { program, kernel, cause, site, cores, cost: Cost::default(), whole: 0 };
            let hotspot = all.entry((program, kernel, cause, site)).or_insert(empty);
            hotspot.cores.push(*core);
            hotspot.cost += cost;
            hotspot.whole = hotspot.whole.saturating_add(whole);
        }
    }
    let mut all: Vec<_> = all.into_values().collect();
    all.sort_by_key(|hotspot| Reverse(hotspot.cost.cycles));
    all
}

/// The kernel that loses the most time to a limit, and the line where it loses most.
fn bottleneck(data: &Data, limit: Limit) -> Option<(&KernelOnCore, (Cause, Option<usize>))> {
    let by_signals = data.shares.signal > data.shares.noc;
    let counts = |cause: Cause| match cause {
        Cause::Dram { .. } => limit == Limit::Dram,
        Cause::Noc { .. } => limit == Limit::Noc && !by_signals,
        Cause::Signal => limit == Limit::Noc && by_signals,
        Cause::Work => limit == Limit::Compute,
        Cause::Pages { .. } | Cause::Room { .. } => false,
    };
    let lines = |placed: &KernelOnCore| {
        let lines = data.costs[placed].iter().filter(|((cause, _), _)| counts(*cause));
        lines.map(|(&place, cost)| (cost.cycles, place))
    };
    let placed = data.costs.keys().max_by_key(|placed| sum(lines(placed).map(|line| line.0)))?;
    lines(placed).max().map(|(_, place)| (placed, place))
}

fn analysis(data: &Data, limit: Limit) -> Vec<String> {
    let mut split = Limit::split(data.shares);
    split.sort_by_key(|&(limit_of, cycles)| (Reverse(cycles), limit_of != limit));
    let cycles = sum(split.iter().map(|&(_, cycles)| cycles));
    let parts =
        split.map(|(limit, part)| format!("{limit} {}", percent(part as f64 / cycles as f64)));
    let dram_use = data.dram_bytes as f64 / cycles as f64 / data.dram_peak.max(1) as f64;
    let commands = match data.commands {
        0 => String::new(),
        commands => format!(" in {}", count(commands, "command")),
    };
    let mut lines = vec![
        format!("profile: {} (modelled){commands}, limited by {limit}", time(microseconds(cycles))),
        format!("  {}", parts.join(", ")),
    ];
    if data.dram_bytes > 0 {
        let rate = data.dram_bytes as f64 / microseconds(cycles) / 1e3;
        lines[1] += &format!("; DRAM moved {rate:.0} GB/s, {} of its peak", percent(dram_use));
    }

    let hotspots = hotspots(data);
    let Some((placed, place)) = bottleneck(data, limit) else {
        lines.push(
            "  = help: the commands are short beside the cost of dispatching them; give each more \
             work, or submit many before waiting, so that their dispatch overlaps"
                .into(),
        );
        return lines;
    };
    let (main, mut waits): (Vec<_>, Vec<_>) =
        hotspots.iter().partition(|it| it.is_in(placed) && (it.cause, it.site) == place);
    // A wait in the runtime's own loop has no line to change.
    waits.retain(|it| it.cause != Cause::Work && it.site.is_some() && it.share() >= MIN_SHARE);
    waits.retain(|it| it.cores.contains(&placed.core));
    waits.sort_by_key(|it| !it.is_in(placed));
    waits.truncate(MAX_WAITS);
    lines.extend(main.iter().map(|hotspot| hotspot.describe("-->", data)));
    lines.extend(waits.iter().map(|hotspot| hotspot.describe(":::", data)));
    let is_buffer = |cause| matches!(cause, Cause::Pages { .. } | Cause::Room { .. });
    // A larger buffer cannot shorten the wait for a command's first page, so a wait must recur.
    let turns = |it: &Hotspot<'_>| data.commands.max(1).saturating_mul(it.cores.len() as u64);
    let recurs = |it: &Hotspot<'_>| it.cost.waits / turns(it) >= RECURRING;
    let starved = waits.iter().find(|it| it.is_in(placed) && is_buffer(it.cause) && recurs(it));
    lines.extend(main.iter().chain(starved).map(|it| format!("  = help: {}", it.advice(dram_use))));
    lines
}

pub(super) fn text(data: &Data) -> String {
    let mut lines = match Limit::of(data.shares) {
        Some(limit) => analysis(data, limit),
        None => Vec::new(),
    };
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
    lines.join("\n")
}
