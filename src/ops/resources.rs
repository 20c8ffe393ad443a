//! What a target offers to ops. This is the only place where they learn anything about it.

use std::{num::NonZero, thread};

use komorebi_device::{Processor, cpp::signature::MAX_BYTES};

use crate::{Capability, Error, Session, Target, base::abi};

/// What the runtime takes of L1 for typed arguments, if a handler of the load has the most.
const ANY_ARGUMENTS_BYTES: usize = abi::RING_SLOTS as usize * MAX_BYTES as usize;
/// The same if no handler has more than an op's.
const OWN_ARGUMENTS_BYTES: usize = abi::RING_SLOTS as usize * 256;
/// For the buffers that a program declares and does not use.
const UNUSED_BUFFERS_BYTES: usize = 512;
/// For the code of the other programs on an op's cores.
const CODE_BYTES: PerProcessor<usize> = PerProcessor { tensix: 192 << 10, host: 0, gpu: 0 };

/// An op's tuning constants, for each kind of processor that may run its kernels.
#[derive(Debug)]
pub struct PerProcessor<T> {
    pub tensix: T,
    /// The host's CPU, under the emulator.
    pub host: T,
    pub gpu: T,
}

/// The cores, memory and units that a plan may use.
#[derive(Clone, Copy, Debug)]
pub struct Resources {
    pub cores: usize,
    pub grid_columns: usize,
    /// What the buffers of one core may take.
    pub l1_bytes: usize,
    /// The same, with nothing left for arguments or other programs.
    pub free_l1_bytes: usize,
    pub dram_bytes: usize,
    pub vectors: bool,
    /// Whether the packer can add sums up in L1, so that they need not stay in the registers.
    pub packer_accumulates: bool,
    /// The compute capability, if kernels may use CUDA's own instructions.
    pub cuda_architecture: Option<u32>,
    pub(super) processor: Processor,
    /// Only for errors.
    pub(super) target: Target,
}

impl Resources {
    /// It leaves room in L1 for whatever else a load may have.
    pub fn of(session: &Session) -> Self {
        let all = Self {
            cores: session.cores(),
            grid_columns: session.grid().columns as usize,
            l1_bytes: session.buffer_bytes(),
            free_l1_bytes: session.buffer_bytes(),
            dram_bytes: session.dram_bytes() as usize,
            vectors: session.supports(Capability::Vectors),
            packer_accumulates: session.supports(Capability::PackerAccumulation),
            cuda_architecture: session.cuda_architecture(),
            processor: session.processor(),
            target: session.target(),
        };
        all.leaving(ANY_ARGUMENTS_BYTES + UNUSED_BUFFERS_BYTES + all.tuning(CODE_BYTES))
    }

    /// The same, with only the room left that an op needs when it is loaded alone.
    pub fn for_itself(self) -> Self {
        self.leaving(OWN_ARGUMENTS_BYTES + UNUSED_BUFFERS_BYTES)
    }

    /// The same, with buffers that may take all but `bytes` of the free L1.
    pub fn leaving(self, bytes: usize) -> Self {
        Self { l1_bytes: self.free_l1_bytes.saturating_sub(bytes), ..self }
    }

    /// This target's row of a table.
    pub fn tuning<T>(&self, table: PerProcessor<T>) -> T {
        match self.processor {
            Processor::Tensix => table.tensix,
            Processor::Host => table.host,
            Processor::Gpu(_) => table.gpu,
        }
    }

    /// The same with fewer cores.
    pub fn on(self, cores: usize) -> Self {
        Self { cores, ..self }
    }

    /// The numbers of cores worth trying for a kernel on `km::Vector` that has this many pieces of
    /// work, the best guess first.
    pub fn vector_core_counts(&self, pieces: usize) -> Vec<usize> {
        // The emulator is quickest with a few cores for each thread, whose buffers stay in the
        // caches.
        let threads = thread::available_parallelism().map_or(1, NonZero::get);
        let (all, host) = ([self.cores; 3], [4 * threads, 2 * threads, threads]);
        let counts = self.tuning(PerProcessor { tensix: all, host, gpu: all });
        let mut counts = Vec::from(counts.map(|count| count.min(self.cores).min(pieces).max(1)));
        counts.dedup();
        counts
    }

    /// `what` completes "the target cannot run ...".
    pub fn unsupported(&self, what: impl Into<String>) -> Error {
        Error::Unsupported { target: self.target, what: what.into() }
    }
}
