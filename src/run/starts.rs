//! The host's record of uploads, and of the streams and graphs that the dispatcher runs.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
    sync::{Arc, Mutex},
};

use komorebi_device::{Arena, lock};

use super::load::Loaded;
use crate::{
    Elapsed, Error, Result,
    base::{abi, error::Reason, text},
    values::tensor::{Access, written},
};

/// What the host knows of a stream, a graph or a sequence.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    /// "graph `name`".
    pub what: String,
    pub graph: bool,
    pub inputs: usize,
    /// The tensors that its commands declare, sorted.
    pub accesses: Arc<[Access]>,
    /// The constants in it that a command may get as arguments.
    pub words: Vec<u32>,
    /// For a sequence, the address of its graphs, and the step that each of their nodes is.
    pub parts: u32,
    pub steps: Vec<Option<Step>>,
    /// The tracer's number for a sequence whose wall times it records.
    pub traced: Option<u32>,
}

/// A command of a sequence.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// From 1.
    pub number: usize,
    pub label: Option<String>,
}

impl Step {
    /// "step 3, `qkv`".
    pub fn name(&self) -> String {
        let label = self.label.as_ref().map_or(String::new(), |label| format!(", `{label}`"));
        format!("step {}{label}", self.number)
    }
}

/// An upload in the dispatcher's L1. Dropping it frees that memory.
#[derive(Debug)]
pub(crate) struct Stored {
    pub contents: Contents,
    pub address: u32,
    pub bytes: u32,
    store: Arc<Mutex<Arena>>,
}

impl Loaded {
    /// Finds room for an upload in the dispatcher's L1.
    pub fn store(&self, contents: Contents, bytes: u32) -> Result<Stored> {
        let mut arena = lock(&self.uploads);
        let Some(address) = arena.take_low(bytes.into()).map(|address| address as u32) else {
            let problem = format!(
                "it needs {} of the dispatcher's L1, and {} are free; drop other uploads, put its \
                 commands in a loop, record them as a sequence, or feed it from the host",
                text::count(bytes, "byte"),
                arena.largest_free()
            );
            return Err(Error::Script { what: contents.what, problem });
        };
        Ok(Stored { contents, address, bytes, store: Arc::clone(&self.uploads) })
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        lock(&self.store).give_back(self.address.into());
    }
}

/// How a stream or a graph ended: the dispatcher's last note, and the values that it sent before.
#[derive(Debug)]
pub(crate) struct Ending {
    pub note: abi::Note,
    pub progress: Vec<u32>,
    pub elapsed: Elapsed,
    /// The address of the upload that ran, or 0 if the host fed it.
    pub upload: u32,
    failure: Option<Error>,
}

impl Ending {
    /// `what` names it in an error, and `graph` says whether it is one.
    pub fn new(
        what: &str,
        graph: bool,
        note: abi::Note,
        progress: Vec<u32>,
        elapsed: Elapsed,
    ) -> Self {
        let abi::Note { reason, node, operation, rounds, .. } = note;
        let reason = match reason {
            abi::REASON_NONE | abi::REASON_CANCELLED => None,
            abi::REASON_STEPS => Some(Reason::StepLimit),
            abi::REASON_MODULO => Some(Reason::RemainderByZero),
            abi::REASON_DEADLINE => Some(Reason::Deadline),
            abi::REASON_GROUP => Some(Reason::BadGroup),
            abi::REASON_ROUNDS => Some(Reason::RoundLimit),
            code => Some(Reason::Damaged(code)),
        };
        let round = u64::from(rounds) + 1;
        let place = |reason| match reason {
            Reason::Damaged(_) => String::new(),
            _ if !graph => format!(" at operation {operation}"),
            Reason::RoundLimit => format!(" after round {rounds}"),
            Reason::Deadline => format!(" in round {round}"),
            _ => format!(" at node {node} in round {round}"),
        };
        let failure = reason.map(|reason| Error::ScriptFailed {
            what: what.into(),
            place: place(reason),
            reason,
        });
        Self { note, progress, elapsed, upload: 0, failure }
    }

    pub fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }
}

#[derive(Debug)]
struct Start {
    stored: Arc<Stored>,
    inputs: [u32; abi::COMMAND_ARGS],
    progress: Vec<u32>,
    end: Option<abi::Note>,
}

impl Start {
    fn words(&self) -> impl Iterator<Item = u32> {
        let Contents { accesses, words, .. } = &self.stored.contents;
        written(accesses, words).chain(self.inputs)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Starts {
    open: BTreeMap<u64, Start>,
    /// The failures that no wait has reported yet, each with its start's arguments.
    pub failures: BTreeMap<u64, (Error, Vec<u32>)>,
    /// The dispatcher takes one cancel at a time. These fields are the latest that it was sent,
    /// whether that is still unanswered, and those that wait their turn.
    pub cancelled: u32,
    cancelling: bool,
    cancels: VecDeque<u64>,
}

impl Starts {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn begin(&mut self, number: u64, stored: Arc<Stored>, inputs: [u32; abi::COMMAND_ARGS]) {
        self.open.insert(number, Start { stored, inputs, progress: Vec::new(), end: None });
    }

    /// The arguments of the starts whose failure no wait has reported.
    pub fn unfinished_args(&self) -> impl Iterator<Item = u32> {
        self.failures.values().flat_map(|(_, words)| words).copied()
    }

    /// What a start that is open runs.
    pub fn contents(&self, number: u64) -> Option<&Contents> {
        self.open.get(&number).map(|start| &start.stored.contents)
    }

    /// What an open start has sent so far.
    pub fn progress(&self, number: u64) -> Option<&[u32]> {
        self.open.get(&number).map(|start| &start.progress[..])
    }

    pub fn cancel(&mut self, number: u64) {
        if !self.cancels.contains(&number) {
            self.cancels.push_back(number);
        }
    }

    /// Sets `cancelled` to the next cancel, if there is one and the dispatcher is ready for it.
    pub fn next_cancel(&mut self) -> bool {
        while let Some(number) = (!self.cancelling).then(|| self.cancels.pop_front()).flatten() {
            if self.open.contains_key(&number) && number as u32 != self.cancelled {
                (self.cancelled, self.cancelling) = (number as u32, true);
                return true;
            }
        }
        false
    }

    /// Records a note about the start with this number. Returns `None` if the note is invalid.
    pub fn take(&mut self, number: u64, note: abi::Note) -> Option<()> {
        match note.kind {
            abi::NOTE_CANCEL => self.cancelling = false,
            abi::NOTE_PROGRESS => self.open.get_mut(&number)?.progress.push(note.value),
            abi::NOTE_END => self.open.get_mut(&number)?.end = Some(note),
            _ => return None,
        }
        Some(())
    }

    /// Ends a start whose event has come. Returns `None` if its last note is missing.
    pub fn end(&mut self, number: u64, elapsed: Elapsed) -> Option<Arc<Ending>> {
        let mut start = self.open.remove(&number)?;
        let (stored, progress) = (&start.stored.contents, mem::take(&mut start.progress));
        let ending = Ending::new(&stored.what, stored.graph, start.end?, progress, elapsed);
        if let Err(error) = ending.check() {
            self.failures.insert(number, (error, start.words().collect()));
        }
        Some(Arc::new(Ending { upload: start.stored.address, ..ending }))
    }

    /// Forgets the unreported failures up to and including a number, and returns the first.
    pub fn report_through(&mut self, number: u64) -> Result<()> {
        let later = self.failures.split_off(&(number + 1));
        let first = mem::replace(&mut self.failures, later).into_values().next();
        first.map_or(Ok(()), |(error, _)| Err(error))
    }
}
