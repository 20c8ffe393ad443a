//! The profile of work with no modelled time: a table of each step's wall time and bytes of DRAM.

use std::{cmp::Reverse, collections::BTreeMap};

use komorebi_device::recording::WallCost;

use crate::{
    base::text::{self, count, plain, size},
    chip::traced_names::Row,
};

/// The most rows of steps, commands and launches.
const MAX_SHOWN: usize = 24;

/// A row of the table, in which `merged` rows are added up. `row` is the first of them.
struct Entry<'a> {
    row: &'a Row,
    merged: usize,
    cost: WallCost,
}

impl Entry<'_> {
    fn name(&self) -> String {
        match self.row {
            Row::Step { sequence, number, label: Some(label), .. } => {
                let steps = match self.merged {
                    1 => format!("step {number}"),
                    merged => count(merged, "step"),
                };
                format!("{steps}, `{}`, of `{}`", plain(label), plain(sequence))
            }
            Row::Step { sequence, number, handler, .. } => {
                format!("step {number} ({}) of `{}`", plain(handler), plain(sequence))
            }
            Row::Commands { handler } => plain(handler),
            Row::Launch { programs } => format!("launch of {}", plain(programs)),
            Row::Others => "all others".into(),
            Row::Switches => "program switches".into(),
            Row::Between => "between commands".into(),
        }
    }
}

/// Adds up the steps of a sequence that have the same label.
fn merge_labels(entries: Vec<Entry<'_>>) -> Vec<Entry<'_>> {
    let (mut merged, mut places) = (Vec::<Entry<'_>>::new(), BTreeMap::new());
    for entry in entries {
        let place = match entry.row {
            Row::Step { sequence, label: Some(label), .. } => {
                *places.entry((sequence, label)).or_insert(merged.len())
            }
            _ => merged.len(),
        };
        if let Some(first) = merged.get_mut(place) {
            first.merged += 1;
            first.cost += entry.cost;
        } else {
            merged.push(entry);
        }
    }
    merged
}

/// The rows to show, with each sequence's steps in their order.
fn entries(rows: &BTreeMap<Row, WallCost>) -> Vec<Entry<'_>> {
    let (mut work, mut rest): (Vec<_>, Vec<_>) = rows
        .iter()
        .map(|(row, &cost)| Entry { row, merged: 1, cost })
        .partition(|entry| !matches!(entry.row, Row::Others | Row::Switches | Row::Between));
    if work.len() > MAX_SHOWN {
        work = merge_labels(work);
    }
    if work.len() > MAX_SHOWN {
        if !rows.contains_key(&Row::Others) {
            rest.insert(0, Entry { row: &Row::Others, merged: 1, cost: WallCost::default() });
        }
        work.sort_by_key(|entry| Reverse(entry.cost.nanoseconds));
        work.drain(MAX_SHOWN..).for_each(|entry| rest[0].cost += entry.cost);
        work.sort_by_key(|entry| entry.row);
    }
    work.extend(rest);
    work
}

fn time(cost: WallCost) -> String {
    text::time(cost.nanoseconds as f64 / 1e3)
}

fn cells(name: String, cost: WallCost, total: WallCost) -> Vec<String> {
    let WallCost { runs, nanoseconds, read, written } = cost;
    let runs = if runs == 0 { "-".into() } else { runs.to_string() };
    let share = format!("{:.1}%", 100.0 * nanoseconds as f64 / total.nanoseconds.max(1) as f64);
    let rate = match read.saturating_add(written) {
        bytes if bytes == 0 || nanoseconds == 0 => "-".into(),
        bytes => format!("{:.2}", bytes as f64 / nanoseconds as f64),
    };
    vec![name, runs, time(cost), share, size(read), size(written), rate]
}

/// There are none if nothing without a modelled time has run.
pub(super) fn lines(rows: &BTreeMap<Row, WallCost>) -> Vec<String> {
    if rows.is_empty() {
        return Vec::new();
    }
    let mut total = WallCost::default();
    rows.values().for_each(|&cost| total += cost);
    let heading = ["step", "runs", "wall time", "share", "DRAM read", "written", "GB/s"];
    let mut table = vec![heading.map(String::from).into()];
    table.extend(entries(rows).iter().map(|entry| cells(entry.name(), entry.cost, total)));
    table.push(cells("total".into(), WallCost { runs: 0, ..total }, total));

    let mut lines =
        vec![format!("profile: {} in untimed runs and programs that use vectors", time(total))];
    lines.extend(text::table(&table).lines().map(|line| format!("  {line}")));
    lines.push(
        "  = note: these are wall times of the emulator on this host, and are not modelled".into(),
    );
    lines
}
