//! Threads: C programs on the card's X280 cores.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use crate::{Arg, Elapsed, IntoArgs, Kernels, Tensor, base::abi, values::cores::Cores};

/// A C program, written against `kmx.h`, for one or more of the three clusters of four X280 cores.
/// [`Load::thread`](crate::Load::thread) adds it to a run, and it starts once the grid is ready.
///
/// It needs [`Capability::Threads`](crate::Capability::Threads).
///
/// ```
/// use std::time::Duration;
/// use komorebi::{Load, Program, Session, Thread, include_kernels};
///
/// let thread = Thread::source(r#"
///     #include "kmx.h"
///     int kmx_main(int core) { return kmx_args_get()->words[0] * 2; }
/// "#);
/// let program = Program::builder("handlers").kernels(include_kernels!("examples/handlers/kernels"));
/// let run = Session::open()?.load(Load::new(&program.build()?).thread(thread.words([21])))?;
/// assert_eq!(run.thread_result(1, Duration::from_secs(10))?.code(), 42);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a thread does nothing until it is loaded"]
pub struct Thread {
    pub(crate) files: Kernels,
    pub(crate) file: String,
    pub(crate) clusters: Vec<u32>,
    pub(crate) words: Vec<Arg>,
    /// Each is one tensor, or one for each cluster.
    pub(crate) regions: Vec<Vec<Tensor>>,
    pub(crate) defines: BTreeMap<String, String>,
    pub(crate) deadline: Duration,
    pub(crate) until_stopped: bool,
    pub(crate) serve_all: bool,
    pub(crate) served: Vec<(Cores, u32, u32)>,
}

impl Thread {
    /// The C file with this name, in a folder or among the files of [`include_kernels!`]. It can
    /// include the others.
    ///
    /// [`include_kernels!`]: crate::include_kernels
    pub fn new(files: impl Into<Kernels>, file: impl Into<String>) -> Self {
        Self {
            files: files.into(),
            file: file.into(),
            clusters: vec![1],
            words: Vec::new(),
            regions: Vec::new(),
            defines: BTreeMap::new(),
            deadline: Duration::from_secs(10),
            until_stopped: false,
            serve_all: false,
            served: Vec::new(),
        }
    }

    /// A thread from source text, which reports call `thread.c`.
    pub fn source(text: impl Into<String>) -> Self {
        Self::new(Kernels::new().header("thread.c", text), "thread.c")
    }

    /// The clusters that run it, out of 1, 2 and 3. The lowest is the lead. The default is 1 alone.
    pub fn clusters(self, clusters: impl IntoIterator<Item = u32>) -> Self {
        // The list may be endless, and one entry too many is enough to get it refused.
        Self { clusters: clusters.into_iter().take(abi::CLUSTERS as usize + 1).collect(), ..self }
    }

    /// Up to 64 arguments of 32 bits, which it reads with `kmx_args_get`.
    pub fn words(self, words: impl IntoArgs) -> Self {
        Self { words: words.into_args(), ..self }
    }

    /// Adds a region, with the next id from 0; there can be 16. A region is a tensor of one page, such as a one-dimensional tensor in [`Layout::Row`](crate::Layout::Row). Clusters and threads may share one.
    pub fn region(self, tensor: &Tensor) -> Self {
        self.region_per_cluster([tensor])
    }

    /// Adds a region that is a different tensor for each cluster, in the order of
    /// [`clusters`](Self::clusters).
    pub fn region_per_cluster<'a>(mut self, tensors: impl IntoIterator<Item = &'a Tensor>) -> Self {
        self.regions.push(tensors.into_iter().cloned().collect());
        self
    }

    /// Defines a macro.
    pub fn define(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.defines.insert(name.into(), value.to_string());
        self
    }

    /// How long it may run, on the device's clock. The default is 10 s, and [`Duration::MAX`] is
    /// none.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Declares that it returns only once `kmx_stop_requested` is true, which [`Run::stop`](crate::Run::stop) brings about. Reading a tensor then does not wait for it.
    pub fn until_stopped(self) -> Self {
        Self { until_stopped: true, ..self }
    }

    /// Makes X280 core `core` of `cluster` answer the requests that these cores of the grid send.
    pub fn serve<N: TryInto<i64>>(mut self, cores: Range<N>, cluster: u32, core: u32) -> Self {
        self.served.push((Cores::new(cores), cluster, core));
        self
    }

    /// Serves every core that [`serve`](Self::serve) has not given to any thread:
    /// core `n` of the grid goes to its X280 core `n`, modulo their number.
    pub fn serve_all(self) -> Self {
        Self { serve_all: true, ..self }
    }
}

/// What a thread returned on one cluster.
///
/// [`Thread`] has an example.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadResult {
    pub(crate) code: u32,
    pub(crate) words: Vec<u32>,
    pub(crate) elapsed: Elapsed,
}

impl ThreadResult {
    /// What it gave to `kmx_result`, or else what `kmx_main` returned.
    pub fn code(&self) -> u32 {
        self.code
    }

    /// The words that it gave to `kmx_result`.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// The time that `kmx_main` took.
    pub fn elapsed(&self) -> Elapsed {
        self.elapsed
    }
}
