//! The critical path: the chain of steps, across kernels and cores, that decided a stretch's length.
//!
//! It is found from the end. A step that had to wait for another kernel leads to the step that let
//! it go on, and any other to the step before it.

use super::graph::Graph;
use crate::{machine::state::Action, protocol::recording::Cause};

/// So many edges in a row can take no time. More would be a circle.
const MAX_INSTANT_EDGES: u32 = 8;

/// A part of the path.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub lane: usize,
    pub step: usize,
    /// With none, it is dispatch.
    pub cause: Option<Cause>,
    pub cycles: u64,
}

/// The parts add up to the stretch.
pub fn critical_path(graph: &Graph, mut visit: impl FnMut(Part)) {
    let last = |&lane: &usize| graph.lanes[lane].track.end().map(|end| end.min(graph.end));
    let mut lane = (0..graph.lanes.len()).max_by_key(last).expect("there is a dispatcher");
    let (mut time, mut instant) = (graph.end, 0);
    while time > graph.start {
        let here = &graph.lanes[lane];
        let index = here.step_at(time);
        let mut part = |cause, from: u64, to: u64| {
            let cycles = to.saturating_sub(from.max(graph.start));
            visit(Part { lane, step: index.unwrap_or(0), cause, cycles });
        };
        let Some(index) = index else {
            // It was in a step when the piece began.
            let first =
                here.track.steps.first().filter(|it| here.is_kernel() && it.action.is_own());
            return part(first.map(|step| step.cause), 0, time);
        };
        let step = &here.track.steps[index];
        part(None, step.end, time);
        time = time.min(step.end);
        let edges =
            here.edges(index).iter().filter(|it| (step.start + 1..=time).contains(&it.time));
        let edge = edges.max_by_key(|edge| edge.time).filter(|_| instant < MAX_INSTANT_EDGES);
        let cause = match (step.action, edge) {
            (Action::Begin { .. } | Action::Issue { .. } | Action::Retire { .. }, _) => None,
            (Action::Signal { .. }, Some(edge)) if edge.remote => Some(Cause::Signal),
            // What is left of a wait for the same core is the call, and the packer's last writes.
            _ if matches!(step.cause, Cause::Pages { .. } | Cause::Room { .. }) => {
                Some(Cause::Work)
            }
            (Action::Signal { .. }, Some(_)) => Some(Cause::Work),
            _ => Some(step.cause),
        };
        let from = match edge {
            Some(&edge) if edge.remote => graph.step(edge).end.min(time),
            Some(edge) => edge.time,
            None => step.start,
        };
        part(cause, from, time);
        instant = if from == time { instant + 1 } else { 0 };
        (lane, time) = (edge.map_or(lane, |edge| edge.lane as usize), from);
    }
}
