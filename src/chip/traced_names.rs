//! The names that a trace keeps of programs and sequences, and the rows of wall times that they give.

use std::{ops::Range, sync::Arc};

use komorebi_device::recording::Activity;

/// A program's names, without the tensors that it keeps alive.
#[derive(Clone, Debug)]
pub(crate) struct TracedProgram {
    pub name: Arc<str>,
    pub handlers: Vec<(String, u32)>,
    pub cores: Range<u32>,
    /// The buffers that its broadcasts fill.
    pub broadcasts: Vec<u32>,
}

#[derive(Debug)]
pub(crate) struct TracedSequence {
    pub name: Arc<str>,
    /// For each node that is a step, its number and its label.
    pub steps: Vec<Option<(usize, Option<String>)>>,
}

/// What a row of wall times is about. Equal rows of different launches add up.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Row {
    Step {
        sequence: Arc<str>,
        number: usize,
        label: Option<String>,
        handler: String,
    },
    /// Commands that are no steps.
    Commands {
        handler: String,
    },
    Launch {
        programs: String,
    },
    /// Whatever has no row of its own.
    Others,
    Switches,
    Between,
}

impl Row {
    /// The row for an activity of a launch with these programs and sequences.
    pub fn of(
        activity: Activity,
        programs: &[TracedProgram],
        sequences: &[TracedSequence],
    ) -> Self {
        let step = |sequence: u32, node: u32, header| {
            let TracedSequence { name, steps } = sequences.get(sequence as usize)?;
            let (number, label) = steps.get(node as usize)?.clone()?;
            let handler = handler_name(programs, header)?;
            Some(Self::Step { sequence: Arc::clone(name), number, label, handler })
        };
        let row = match activity {
            Activity::Step { sequence, node, header } => step(sequence, node, header),
            Activity::Command { header } => {
                handler_name(programs, header).map(|handler| Self::Commands { handler })
            }
            Activity::Launch => {
                let names = Vec::from_iter(programs.iter().map(|it| format!("`{}`", it.name)));
                Some(Self::Launch { programs: names.join(" + ") })
            }
            Activity::Switch => Some(Self::Switches),
            Activity::Between => Some(Self::Between),
        };
        row.unwrap_or(Self::Others)
    }
}

/// "`apply` of `operator`". A load's second program of that name is "`operator` #2".
fn handler_name(programs: &[TracedProgram], header: u32) -> Option<String> {
    let (index, number) = (header as usize >> 24, header & 0xFF);
    let TracedProgram { name, handlers, .. } = programs.get(index)?;
    let handler = match handlers.iter().find(|(_, its)| *its == number) {
        Some((handler, _)) => format!("`{handler}`"),
        None => format!("handler {number}"),
    };
    Some(match programs[..index].iter().filter(|earlier| earlier.name == *name).count() {
        0 => format!("{handler} of `{name}`"),
        earlier => format!("{handler} of `{name}` #{}", earlier + 1),
    })
}
