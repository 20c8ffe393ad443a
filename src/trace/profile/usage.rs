//! How busy each unit was, the bytes moved, the roofline, and the balance between cores.

use komorebi_device::recording::{CoreUse, Spread, Totals, Unit};

use super::lines::duration;
use crate::{
    Kernel,
    base::text::{self, percent, size},
};

/// The cycles for which one kind of unit was busy.
pub(super) struct Busy {
    pub name: &'static str,
    /// The busiest of its kind.
    pub most: u64,
    /// For a part of a core, the mean over the cores that ran a handler.
    pub mean: Option<u64>,
}

fn mean(totals: &Totals, part: impl Fn(&CoreUse) -> u64) -> u64 {
    let sum: u128 = totals.cores.values().map(|core| u128::from(part(core))).sum();
    (sum / totals.cores.len().max(1) as u128) as u64
}

pub(super) fn busy(totals: &Totals) -> Vec<Busy> {
    let of_cores = |name, part: &dyn Fn(&CoreUse) -> u64| {
        let most = totals.cores.values().map(part).max().unwrap_or(0);
        Busy { name, most, mean: Some(mean(totals, part)) }
    };
    let kernel = |kernel: Kernel| of_cores(kernel.name(), &|core| core.kernels[kernel as usize]);
    let unit = |name, unit: Unit| of_cores(name, &|core| core.units[unit as usize]);
    let shared = |name, most| Busy { name, most, mean: None };
    vec![
        kernel(Kernel::Reader),
        kernel(Kernel::Compute),
        unit("unpacker", Unit::Unpacker),
        unit("matrix unit", Unit::Matrix),
        unit("SFPU", Unit::Sfpu),
        unit("packer", Unit::Packer),
        kernel(Kernel::Writer),
        shared("NoC 0's links", totals.links[0]),
        shared("NoC 1's links", totals.links[1]),
        shared("DRAM's banks", totals.bank),
    ]
}

fn table(totals: &Totals) -> Vec<String> {
    let cycles = totals.shares.total();
    let mut rows = vec![["busy", "busiest", "share", "mean"].map(String::from).into()];
    for Busy { name, most, mean } in
        busy(totals).into_iter().filter(|unit| unit.most > cycles / 200)
    {
        let mean = mean.map_or("-".into(), |mean| percent(mean, cycles));
        rows.push(vec![format!("  {name}"), duration(most), percent(most, cycles), mean]);
    }
    let shown = if rows.len() > 1 { text::table(&rows) } else { String::new() };
    shown.lines().map(String::from).collect()
}

fn bytes(totals: &Totals) -> Option<String> {
    let Totals { dram_bytes, repeated_bytes, tensor_bytes, dram_peak, .. } = *totals;
    let peak = percent(dram_bytes / dram_peak.max(1), totals.shares.total());
    let repeats = match repeated_bytes {
        0 => String::new(),
        bytes => format!("; {} are read more than once", size(bytes)),
    };
    let (moved, tensors) = (size(dram_bytes), size(tensor_bytes));
    (dram_bytes > 0).then(|| {
        format!("DRAM moved {moved} for {tensors} of tensors, at {peak} of its peak{repeats}")
    })
}

/// The time that the work would take at the peak of the unit that it needs most.
fn roofline(totals: &Totals) -> Option<String> {
    let unit = |unit: Unit| mean(totals, |core| core.units[unit as usize]);
    // Math's processor drives both, so they take turns.
    let math = unit(Unit::Matrix).saturating_add(unit(Unit::Sfpu));
    let compute = math.max(unit(Unit::Unpacker)).max(unit(Unit::Packer));
    let once = totals.dram_bytes.saturating_sub(totals.repeated_bytes);
    let dram = once / totals.dram_peak.max(1);
    let floor = Some(compute.max(dram)).filter(|&floor| floor > 0)?;
    let needs = [
        (dram > 0).then(|| format!("DRAM needs {} to move each byte once", duration(dram))),
        (compute > 0).then(|| {
            let cores = text::count(totals.cores.len(), "core");
            format!("the tile units of {cores} need {}", duration(compute))
        }),
    ];
    let needs = Vec::from_iter(needs.into_iter().flatten()).join(", and ");
    Some(format!("{} times the roofline: {needs}", ratio(totals.shares.total(), floor)))
}

fn ratio(more: u64, less: u64) -> String {
    let ratio = more as f64 / less.max(1) as f64;
    format!("{ratio:.*}", usize::from(ratio < 9.95))
}

fn balance(Spread { cores, core, slowest, median, idle }: Spread) -> Option<String> {
    let (times, longest, middle) = (ratio(slowest, median), duration(slowest), duration(median));
    let idle = if (1..=cores / 2).contains(&idle) {
        format!("; {idle} do next to nothing")
    } else {
        String::new()
    };
    (cores > 1 && slowest > 0).then(|| match median {
        0 => format!(
            "balance: core {core} works for {longest}, and the median of {cores} cores not at all"
        ),
        _ => format!(
            "balance: core {core} works {times} times as long as the median of {cores} cores, \
             {longest} against {middle}{idle}"
        ),
    })
}

pub(super) fn lines(totals: &Totals) -> Vec<String> {
    let mut lines = table(totals);
    lines.extend([bytes(totals), roofline(totals), balance(totals.spread)].into_iter().flatten());
    lines
}
