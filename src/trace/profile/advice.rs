//! Words for the edits that the target has tried on the recording, the largest gain first.

use std::cmp::Reverse;

use komorebi_device::recording::{BATCH, Cause, Change, Cost, FEW_TRANSFERS, Unit};

use super::lines::{Line, Path, awaited_in, duration, location, subject};
use crate::{
    base::{
        text::{count, time},
        time::microseconds,
    },
    chip::tracer::Data,
    trace::{causes::unit_name, summary::Advice},
};

/// An edit that would save less of the time is not worth telling.
const MIN_GAIN: f64 = 0.05;
/// Nor is one that would save fewer cycles, which would be printed as no time.
const MIN_CYCLES: u64 = 70;
const MAX_ADVICE: usize = 5;

fn is_worth_telling(data: &Data, gain: u64) -> bool {
    gain >= MIN_CYCLES && gain as f64 >= MIN_GAIN * data.totals.shares.total() as f64
}

/// " (most at kernels/reader.cpp:13)", for the line of the path with the most time that `counts`.
fn hottest(data: &Data, path: &Path<'_>, counts: impl Fn(Cause, Cost) -> bool) -> String {
    let cycles = |line: &Line<'_>| {
        let counted = line.causes.iter().filter(|&(&cause, &cost)| counts(cause, cost));
        counted.fold(0, |sum: u64, (_, cost)| sum.saturating_add(cost.cycles))
    };
    let lines = path.lines.iter().filter_map(|line| Some((cycles(line), line.site?)));
    let site = lines.filter(|line| line.0 > 0).max_by_key(|line| line.0);
    site.map_or(String::new(), |(_, site)| format!(" (most at {})", location(data, site)))
}

fn words(data: &Data, path: &Path<'_>, change: Change) -> Option<String> {
    let at = |wanted| hottest(data, path, |cause, _| cause == wanted);
    Some(match change {
        Change::Even => "give every core the same amount of work".into(),
        Change::MoreCores { cores } => {
            format!(
                "share the work that is on {} among twice as many, if it divides",
                count(cores, "core")
            )
        }
        Change::Batch => {
            let few = |_, cost: Cost| {
                (1..cost.waits.saturating_mul(FEW_TRANSFERS.into())).contains(&cost.transfers)
            };
            format!(
                "issue {BATCH} transfers before each barrier that now waits for fewer than \
                 {FEW_TRANSFERS}{}, and give their buffers room for two such blocks",
                hottest(data, path, few)
            )
        }
        Change::MorePages { cb } => {
            format!("give buffer {cb} more pages, so that its two ends can work at once")
        }
        Change::OtherNoc { write, quarters } => {
            let share = ["a quarter of the", "half of the", "three quarters of the", "all"];
            let (share, what) =
                (share.get(quarters.checked_sub(1)? as usize)?, ["reads", "writes"]);
            format!("move {share} {} of DRAM to the other NoC", what[usize::from(write)])
        }
        Change::Broadcast => "read once, and broadcast, the pages that several cores read".into(),
        Change::Keep => "keep in L1 the pages that a core reads more than once".into(),
        Change::HalfBytes => {
            "move half the bytes to and from DRAM, as with a narrower format".into()
        }
        Change::Faster { cause: cause @ Cause::Unit { unit } } => {
            let how = match unit {
                Unit::Matrix => "a lower fidelity, or products in blocks",
                Unit::Sfpu => "fewer or cheaper functions, or only the faces that are needed",
                Unit::Unpacker => "products in blocks, or values kept in the registers",
                Unit::Packer => "values kept in the registers, or a narrower format",
            };
            format!("halve the work of {}{}: {how}", unit_name(unit), at(cause))
        }
        Change::Faster { cause } => format!("halve the plain C++{}", at(cause)),
        Change::FewerSignals => {
            let between = |cause, _| matches!(cause, Cause::Signal | Cause::Noc { .. });
            format!("halve what cores send each other and wait for{}", hottest(data, path, between))
        }
        Change::FreeDram | Change::FreeWait { .. } => return None,
    })
}

pub(super) fn ranked(data: &Data, path: &Path<'_>) -> Vec<Advice> {
    let totals = &data.totals;
    let gain = |change| totals.gains.get(&change).copied().unwrap_or(0);
    let is_told = |change: Change| match change {
        // More cores would leave the work as uneven as it is.
        Change::MoreCores { .. } => gain(Change::Even) < gain(change) / 2,
        Change::OtherNoc { write, quarters } => {
            let shares = (1..=4).rev();
            shares.max_by_key(|&quarters| gain(Change::OtherNoc { write, quarters }))
                == Some(quarters)
        }
        _ => true,
    };
    let told = totals.gains.iter().filter(|&(&change, _)| is_told(change));
    let mut all = Vec::from_iter(
        told.filter_map(|(&change, &gain)| Some((gain, words(data, path, change)?))),
    );
    if totals.commands > 1 {
        let (dispatch, commands) = (totals.shares.dispatch, count(totals.commands, "command"));
        let text = format!("do the work of these {commands} in one");
        all.push((dispatch - dispatch / totals.commands, text));
    }
    all.retain(|&(gain, _)| is_worth_telling(data, gain));
    all.sort_by_key(|&(gain, _)| Reverse(gain));
    let advice = |(gain, text)| Advice { text, saves_us: microseconds(gain) };
    all.into_iter().take(MAX_ADVICE).map(advice).collect()
}

/// What no edit to DRAM's traffic, or to compute's longest wait, can beat.
pub(super) fn bounds(data: &Data) -> Option<String> {
    let bound = |(change, &gain): (&Change, &u64)| {
        let condition = match *change {
            Change::FreeDram => "DRAM were free".into(),
            Change::FreeWait { kernel, cause } => {
                let lines =
                    data.lines.iter().filter(|(it, _)| (it.kernel, it.cause) == (kernel, cause));
                let (line, _) = lines.max_by_key(|(_, cost)| cost.cycles)?;
                let at =
                    line.site.map_or(String::new(), |site| format!(" at {}", location(data, site)));
                let what = awaited_in(data, &line.program, cause);
                format!("{} never waited for {what}{at}", subject(kernel))
            }
            _ => return None,
        };
        let left = duration(data.totals.shares.total().saturating_sub(gain));
        is_worth_telling(data, gain).then(|| (gain, format!("{left} if {condition}")))
    };
    let mut all = Vec::from_iter(data.totals.gains.iter().filter_map(bound));
    all.sort_by_key(|&(gain, _)| Reverse(gain));
    let all = Vec::from_iter(all.into_iter().take(2).map(|(_, text)| text));
    (!all.is_empty()).then(|| format!("bounds: {}", all.join("; ")))
}

pub(super) fn lines(advice: &[Advice], whole_us: f64) -> Vec<String> {
    let line = |Advice { text, saves_us }: &Advice| {
        format!(
            "= help: to save about {} ({:.0}%), {text}",
            time(*saves_us),
            100.0 * saves_us / whole_us
        )
    };
    match advice {
        [] => vec![format!("= note: no edit that was tried would save {}%", 100.0 * MIN_GAIN)],
        _ => advice.iter().map(line).collect(),
    }
}
