//! The lines and zones of the critical path, and where each kernel's own time goes.

use std::{cmp::Reverse, collections::BTreeMap};

use komorebi_device::recording::{Cause, Cost};

use crate::{
    Kernel,
    base::{
        text::{percent, plain, time},
        time::microseconds,
    },
    chip::tracer::{Data, LineKey},
    trace::causes::{awaited, unit_name},
};

/// What takes less of its whole is not shown.
pub(super) const MIN_SHARE: f64 = 0.03;

pub(super) fn duration(cycles: u64) -> String {
    time(microseconds(cycles))
}

pub(super) fn subject(kernel: Kernel) -> String {
    match kernel {
        Kernel::Compute => "compute".into(),
        mover => format!("the {mover}"),
    }
}

/// "kernels/reader.cpp:13".
pub(super) fn location(data: &Data, site: usize) -> String {
    let site = &data.sites[site];
    let file: String = site.file.chars().filter(|c| !c.is_control()).collect();
    format!("{file}:{}", site.line)
}

/// Completes "waits for", and knows which buffers a broadcast fills.
pub(super) fn awaited_in(data: &Data, program: &str, cause: Cause) -> String {
    let is_cast = |cb| data.broadcasts.get(program).is_some_and(|all| all.contains(&cb));
    match cause {
        Cause::Pages { cb } if is_cast(cb) => format!("the broadcast into buffer {cb}"),
        cause => awaited(cause),
    }
}

fn largest_first<K>(parts: BTreeMap<K, u64>) -> Vec<(K, u64)> {
    let mut parts = Vec::from_iter(parts);
    parts.sort_by_key(|part| Reverse(part.1));
    parts
}

fn add<K: Ord>(parts: &mut BTreeMap<K, u64>, key: K, cycles: u64) {
    let sum = parts.entry(key).or_default();
    *sum = sum.saturating_add(cycles);
}

/// One line of a program's kernel, on whichever cores the path met it.
pub(super) struct Line<'a> {
    program: &'a str,
    pub kernel: Kernel,
    pub site: Option<usize>,
    pub cycles: u64,
    pub causes: BTreeMap<Cause, Cost>,
}

impl Line<'_> {
    pub fn code(&self, data: &Data) -> String {
        match self.site {
            Some(site) => format!("{}: {}", self.kernel, data.sites[site].text.trim()),
            None => format!("{}: the runtime", self.kernel),
        }
    }

    pub fn place(&self, data: &Data) -> String {
        match self.site {
            Some(site) => {
                format!("{}: {}", location(data, site), plain(data.sites[site].text.trim()))
            }
            None => format!("in the runtime, for `{}`", plain(self.program)),
        }
    }

    /// What the kernel mostly did there.
    pub fn action(&self, data: &Data) -> String {
        let cycles = |cause| self.causes.get(&cause).map_or(0, |cost| cost.cycles);
        let most = self.causes.iter().max_by_key(|(_, cost)| cost.cycles);
        let (who, (&cause, cost)) = (subject(self.kernel), most.expect("a line has a cause"));
        match cause {
            Cause::Work => format!("{who} runs this line, and the plain C++ before it"),
            Cause::Unit { unit } => format!("{} works", unit_name(unit)),
            Cause::Dram { write } | Cause::Links { write } if cost.waits > 0 => {
                let (queued, what) = (cycles(Cause::Links { write }), awaited(cause));
                match queued as f64 >= 0.1 * self.cycles as f64 {
                    true => {
                        let share = percent(queued, self.cycles);
                        format!("{who} waits for {what}; for {share} of that they queue on the NoC")
                    }
                    false => format!("{who} waits for {what}"),
                }
            }
            Cause::Dram { .. } | Cause::Noc { .. } if cost.waits == 0 => {
                format!("{who} issues {}", awaited(cause))
            }
            _ => format!("{who} waits for {}", awaited_in(data, self.program, cause)),
        }
    }
}

/// The critical path without its dispatch, the longest parts first.
pub(super) struct Path<'a> {
    pub lines: Vec<Line<'a>>,
    pub zones: Vec<(&'a str, u64)>,
}

impl<'a> Path<'a> {
    pub fn new(data: &'a Data) -> Self {
        let (mut lines, mut zones) = (BTreeMap::new(), BTreeMap::new());
        for (&LineKey { ref program, kernel, cause, site, zone }, &cost) in &data.path {
            let empty = || Line { program, kernel, site, cycles: 0, causes: BTreeMap::new() };
            let line = lines.entry((program, kernel, site)).or_insert_with(empty);
            line.cycles = line.cycles.saturating_add(cost.cycles);
            *line.causes.entry(cause).or_default() += cost;
            if let Some(name) = data.zones.get(&zone) {
                add(&mut zones, name.as_str(), cost.cycles);
            }
        }
        let mut lines = Vec::from_iter(lines.into_values());
        lines.sort_by_key(|line| Reverse(line.cycles));
        Self { lines, zones: largest_first(zones) }
    }
}

/// For each kernel that took a part of the time, what its time in handlers went to.
pub(super) fn kernels(data: &Data) -> Vec<String> {
    const MAX_PARTS: usize = 6;
    let mut kernels = Kernel::ALL.map(|_| (BTreeMap::new(), 0_u64));
    for (LineKey { program, kernel, cause, .. }, cost) in &data.lines {
        let name = match *cause {
            Cause::Work => "plain C++".into(),
            Cause::Unit { unit } => unit_name(unit).into(),
            Cause::Dram { .. } | Cause::Noc { .. } => awaited(*cause),
            wait => format!("waiting for {}", awaited_in(data, program, wait)),
        };
        let (parts, whole) = &mut kernels[*kernel as usize];
        add(parts, name, cost.cycles);
        *whole = whole.saturating_add(cost.cycles);
    }
    let longest = kernels.iter().map(|(_, whole)| *whole).max().unwrap_or(0);
    let line = |(kernel, (parts, whole)): (Kernel, (_, u64))| {
        let parts = largest_first(parts).into_iter().take(MAX_PARTS);
        let parts = parts.filter(|part| part.1 as f64 >= MIN_SHARE * whole as f64);
        let parts =
            Vec::from_iter(parts.map(|(name, part)| format!("{} {name}", percent(part, whole))));
        let matters = whole > 0 && whole as f64 >= MIN_SHARE * longest as f64;
        matters.then(|| format!("  {kernel}: {}", parts.join(", ")))
    };
    let mut lines = Vec::from_iter(Kernel::ALL.into_iter().zip(kernels).filter_map(line));
    if !lines.is_empty() {
        lines.insert(0, "each kernel's time in handlers, over all cores:".into());
    }
    lines
}
