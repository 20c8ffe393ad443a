//! The host's record of uploads, and of the streams and graphs that the dispatcher runs.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
    ops::Range,
    sync::{Arc, Mutex},
};

use komorebi_device::Arena;

use crate::{
    Arg, Elapsed, Error, Result, abi,
    engines::{Ending, Image},
    machine::lock,
    wording,
};

/// A stream or a graph in the memory of one run's dispatcher, ready to be started any number of
/// times. It keeps its tensors alive. Clones are the same upload, and the memory is freed when the
/// last is dropped and its starts have ended.
///
/// The [module](crate::engines) has an example.
#[derive(Clone, Debug)]
pub struct Upload {
    pub(super) run: u64,
    pub(super) stored: Arc<Stored>,
    /// Apart from `stored`, which may be dropped under the run's lock.
    pub(super) _tensors: Arc<[Arg]>,
}

impl Upload {
    /// The bytes of the dispatcher's L1 that it takes.
    pub fn bytes(&self) -> usize {
        self.stored.bytes as usize
    }
}

#[derive(Debug)]
pub(super) struct Stored {
    pub what: String,
    pub graph: bool,
    pub inputs: usize,
    pub address: u32,
    pub bytes: u32,
    /// The constants in it that a command may get as arguments.
    pub words: Vec<u32>,
    store: Arc<Mutex<Arena>>,
}

impl Drop for Stored {
    fn drop(&mut self) {
        lock(&self.store).give_back(self.address.into());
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
        self.stored.words.iter().copied().chain(self.inputs)
    }
}

#[derive(Debug)]
pub(super) struct Starts {
    store: Arc<Mutex<Arena>>,
    open: BTreeMap<u64, Start>,
    /// Those that no wait has reported yet, each with the words that its start had.
    pub failures: BTreeMap<u64, (Error, Vec<u32>)>,
    /// The dispatcher takes one cancel at a time: the latest that it was sent, whether it has yet
    /// to answer, and the rest.
    pub cancelled: u32,
    cancelling: bool,
    cancels: VecDeque<u64>,
}

impl Starts {
    /// `store` is the part of the dispatcher's L1 that is for uploads.
    pub fn new(store: Range<u64>) -> Self {
        Self {
            store: Arc::new(Mutex::new(Arena::new(store))),
            open: BTreeMap::new(),
            failures: BTreeMap::new(),
            cancelled: 0,
            cancelling: false,
            cancels: VecDeque::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Finds room for an upload.
    pub fn store(&self, image: &Image<'_>, bytes: u32, words: Vec<u32>) -> Result<Stored> {
        let mut store = lock(&self.store);
        let address = store.take_low(bytes.into()).ok_or_else(|| {
            image.refuse(format!(
                "it needs {} of the dispatcher's L1, and {} are free; drop other uploads, put its \
                 commands in a loop, or feed it from the host",
                wording::count(bytes, "byte"),
                store.largest_free()
            ))
        })? as u32;
        let (what, graph, inputs) = (image.what.clone(), image.is_graph(), image.inputs());
        Ok(Stored { what, graph, inputs, address, bytes, words, store: Arc::clone(&self.store) })
    }

    pub fn begin(&mut self, number: u64, stored: Arc<Stored>, inputs: [u32; abi::COMMAND_ARGS]) {
        self.open.insert(number, Start { stored, inputs, progress: Vec::new(), end: None });
    }

    /// The words of the starts that are open, and of those whose failure no wait has reported.
    pub fn unfinished_words(&self) -> impl Iterator<Item = u32> {
        let failed = self.failures.values().flat_map(|(_, words)| words).copied();
        self.open.values().flat_map(Start::words).chain(failed)
    }

    /// "graph `name`", for a start that is open.
    pub fn what(&self, number: u64) -> &str {
        self.open.get(&number).map_or("", |start| &start.stored.what)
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

    /// Moves `cancelled` on, if there is another and the dispatcher is ready for it.
    pub fn next_cancel(&mut self) -> bool {
        while let Some(number) = (!self.cancelling).then(|| self.cancels.pop_front()).flatten() {
            if self.open.contains_key(&number) && number as u32 != self.cancelled {
                (self.cancelled, self.cancelling) = (number as u32, true);
                return true;
            }
        }
        false
    }

    /// Takes a note about the start with this number. `None`: it makes no sense.
    pub fn take(&mut self, number: u64, note: abi::Note) -> Option<()> {
        match note.kind {
            abi::NOTE_CANCEL => self.cancelling = false,
            abi::NOTE_PROGRESS => self.open.get_mut(&number)?.progress.push(note.value),
            abi::NOTE_END => self.open.get_mut(&number)?.end = Some(note),
            _ => return None,
        }
        Some(())
    }

    /// A start's event has come. `None`: its last note has not.
    pub fn end(&mut self, number: u64, elapsed: Elapsed) -> Option<Arc<Ending>> {
        let mut start = self.open.remove(&number)?;
        let (stored, progress) = (&start.stored, mem::take(&mut start.progress));
        let ending = Ending::new((&stored.what, stored.graph), &start.end?, progress, elapsed);
        if let Err(error) = ending.check() {
            self.failures.insert(number, (error, start.words().collect()));
        }
        Some(Arc::new(ending))
    }

    /// Fails with the first failure through a number that no wait has reported, and forgets them.
    pub fn report_through(&mut self, number: u64) -> Result<()> {
        let later = self.failures.split_off(&(number + 1));
        let first = mem::replace(&mut self.failures, later).into_values().next();
        first.map_or(Ok(()), |(error, _)| Err(error))
    }
}
