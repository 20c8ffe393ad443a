//! When a command reached each of its cores, and when it left them.

use std::{collections::BTreeMap, fmt};

use komorebi_device::recording::SpanKind;

use crate::{
    Event,
    base::{abi, text::time, time::microseconds},
    chip::tracer::Data,
};

/// The stages of one command, in modelled microseconds since its run was loaded. It prints as
/// `dispatch 1.0 us, work 5.1 us, report 0.6 us (modelled)`, which add up to [`Event::elapsed`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Phases {
    /// When the dispatcher began to send it.
    pub issued: f64,
    /// When the dispatcher had seen every core's report.
    pub ended: f64,
    /// Its cores, in order.
    pub cores: Vec<CorePhases>,
}

/// The stages of a command on one core.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CorePhases {
    /// The core, counted over the whole grid.
    pub core: usize,
    /// When the first of its kernels took the command.
    pub taken: f64,
    /// When all three had returned from it, and the writer's writes had landed.
    pub written: f64,
    /// When the writer sent its report.
    pub reported: f64,
}

impl Phases {
    fn first_taken(&self) -> f64 {
        self.cores.iter().map(|core| core.taken).fold(self.ended, f64::min)
    }

    fn last_written(&self) -> f64 {
        self.cores.iter().map(|core| core.written).fold(self.issued, f64::max)
    }

    /// The time from its issue until the first core took it, which includes waiting behind earlier
    /// commands.
    pub fn dispatch(&self) -> f64 {
        self.first_taken() - self.issued
    }

    /// The time from when the first core took it until the last had written its results.
    pub fn work(&self) -> f64 {
        self.last_written() - self.first_taken()
    }

    /// The time from when the last core had written its results until the command ended.
    pub fn report(&self) -> f64 {
        self.ended - self.last_written()
    }

    /// How long before the end of this command's work a later command of the same run began its own. It
    /// is negative if they did not overlap.
    pub fn lead(&self, later: &Self) -> f64 {
        self.last_written() - later.first_taken()
    }
}

impl fmt::Display for Phases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [dispatch, work, report] = [self.dispatch(), self.work(), self.report()].map(time);
        write!(f, "dispatch {dispatch}, work {work}, report {report} (modelled)")
    }
}

pub(super) fn find(data: &Data, event: &Event) -> Option<Phases> {
    let launch = data.launches.iter().find(|launch| launch.run == Some(event.handle.run));
    let launch = launch.filter(|launch| !launch.unmodelled && !event.is_start)?;
    let (mut whole, mut cores) = (None, BTreeMap::new());
    for span in &launch.spans {
        let (start, end) = (microseconds(span.start), microseconds(span.end));
        let core = span.core as usize;
        let first = CorePhases { core, taken: start, written: end, reported: end };
        match span.kind {
            SpanKind::Command { sequence, group, .. } if sequence == event.sequence => {
                // A switch before it counts as part of its dispatch.
                let start =
                    microseconds(span.start.min(span.end.saturating_sub(event.elapsed.cycles)));
                whole = Some((start, end, abi::cores(group).len()));
            }
            SpanKind::Body { sequence } if sequence == event.sequence => {
                let core = cores.entry(core).or_insert(first);
                (core.taken, core.written) = (core.taken.min(start), core.written.max(end));
            }
            SpanKind::Report { sequence } if sequence == event.sequence => {
                cores.entry(core).or_insert(first).reported = end;
            }
            _ => {}
        }
    }
    // A command's own span comes after those of its cores, so if it was kept they all were.
    let (issued, ended, _) = whole.filter(|&(.., count)| count == cores.len())?;
    Some(Phases { issued, ended, cores: cores.into_values().collect() })
}
