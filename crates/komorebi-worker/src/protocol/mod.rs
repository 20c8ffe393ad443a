//! What the host asks of the worker, and its answers. Each request has exactly one reply, and
//! kernels run only between an [`Action::Advance`] and its reply.
//!
//! Kernels are numbered 0 (reader), 1 (compute) and 2 (writer).

#![allow(missing_docs, reason = "most fields are those of komorebi-device, under the same names")]

pub mod layout;
pub mod poison;
pub mod recording;
mod wire;

use std::ops::Range;

pub use komorebi_faults::{Activity, Code, Print, Until, Waited};
use komorebi_tile::{Fidelity, Format, Geometry, Scalar};

pub use wire::{Blob, Wire};
use wire::{wire, wire_parts};

/// The functions by which C ends its process. A kernel that calls one has crashed.
pub const ABORTS: [&str; 5] = ["exit", "_exit", "_Exit", "abort", "__assert_fail"];

const OFFSET_BITS: u32 = 26;

/// A place in a kernel: an offset into its image, and which of its core's programs that is of.
pub fn frame(resident: usize, offset: u32) -> u32 {
    (resident as u32) << OFFSET_BITS | offset
}

/// The two parts of a [`frame`].
pub fn frame_parts(frame: u32) -> (usize, u32) {
    ((frame >> OFFSET_BITS) as usize, frame % (1 << OFFSET_BITS))
}

wire_parts! { struct Print { core, kernel, text } }
wire_parts! { enum Activity { Running, Parked, Waiting { what }, Returned } }
wire_parts! { enum Until { Word { core, address, reaches }, Returned } }
wire_parts! { enum Waited { Done, TimedOut, Stalled } }

wire! {
    /// A word of an image to which the address of a function or a variable is added.
    pub struct Import {
        pub offset: usize,
        pub name: String,
        pub weak: bool,
    }

    /// A compiled kernel, laid out as it lies in memory. Places are offsets from its start.
    pub struct Image {
        /// Its memory up to the last byte that is not zero-initialised.
        pub content: Blob,
        pub bytes: usize,
        pub code: Range<usize>,
        /// Places that hold an offset, to which a copy adds its own address.
        pub relative: Vec<usize>,
        pub imports: Vec<Import>,
        pub constructors: Range<usize>,
        /// The place of a pointer to `kernel_main`.
        pub entry: usize,
        /// It has variables that can change, so each core needs a copy of its own.
        pub has_statics: bool,
        /// What the kernel's own globals take, and the largest of them.
        pub global_bytes: usize,
        pub largest_global: String,
        pub largest_global_bytes: usize,
        /// It calls a library function that may load or store in L1 with no hook.
        pub unhooked_access: bool,
    }

    /// Pages interleaved over the DRAM banks.
    #[derive(Copy)]
    pub struct Tensor {
        pub address: u32,
        pub pages: u32,
        /// The distance between pages of one bank.
        pub stride: u64,
        /// For reports, once the SDK has said it.
        pub format: Option<Format>,
    }

    pub struct Buffer {
        pub index: u32,
        pub address: u32,
        pub format: Format,
        pub tile_rows: u32,
        pub page_bytes: u32,
        pub pages: u32,
        pub unpack_to_registers: bool,
        /// Its pages are a sharded tensor's, which kernels may use at any time.
        pub over_tensor: bool,
        /// Another buffer has the same memory.
        pub shared: bool,
    }

    pub struct Kernel {
        pub kernel: u8,
        /// An index into the launch's images.
        pub image: usize,
        pub args: Vec<Vec<u32>>,
    }

    pub struct Group {
        pub first: u32,
        pub count: u32,
        pub kernels: Vec<Kernel>,
        pub buffers: Vec<Buffer>,
        pub semaphores: Vec<u32>,
        pub fidelity: Fidelity,
        pub fp32_registers: bool,
        pub full_sync: bool,
        pub precise_bfp8: bool,
        pub vectors: bool,
    }

    /// The settings of a session.
    pub struct Settings {
        pub columns: u32,
        pub rows: u32,
        pub threads: usize,
        /// Follow the matrix unit bit for bit.
        pub exact: bool,
        /// Shuffles the schedule.
        pub seed: Option<u64>,
        /// Fill buffers with [`poison`] at each launch.
        pub poison: bool,
        /// The [`Code::bit`] of each check that is switched off.
        pub allowed: u128,
        /// Let a debugger attach.
        pub gdb: bool,
    }

    pub struct Launch {
        pub images: Vec<Image>,
        /// A core starts in the first that has it, and may switch to the others.
        pub groups: Vec<Group>,
        pub tensors: Vec<Tensor>,
        /// What the host has taken in the L1 of every core.
        pub blocks: Vec<Range<u32>>,
        /// Every program uses vectors, so nobody will see a time.
        pub untimed: bool,
        pub record: Option<recording::RecordOptions>,
    }

    /// Something that the host did during a launch, which needs no answer.
    pub enum Notice {
        /// A new tensor, or more about the one at that address.
        Allocated { tensor: Tensor },
        Freed { address: u32 },
        L1Taken { block: Range<u32> },
        L1Freed { address: u32 },
        Posted { core: u32, address: u32, bytes: Blob },
        /// For the recording: a request runs a sequence or, with no `start`, has ended.
        Sequence { request: u32, start: Option<recording::SequenceStart> },
    }

    /// A strided array in the staging area.
    pub struct Staged {
        pub bytes: usize,
        pub scalar: Scalar,
        pub offset: usize,
        pub shape: Vec<usize>,
        pub strides: Vec<isize>,
    }

    pub enum Action {
        Launch { launch: Launch },
        /// Runs kernels until a condition holds or a limit passes.
        Advance { until: Until, wall_nanoseconds: u64, cycle: u64 },
        /// The host is about to change the tensor at `address`.
        Unalias { address: u32 },
        Inspect,
        /// Where a core's copies of its kernels lie: for each kernel, those of all its programs.
        Locate { core: u32 },
        /// Takes what has been recorded. With `last`, the launch will not advance again.
        TakeRecording { last: bool },
        Finish,
        /// Converts the staged array into pages of a tensor.
        Encode { tensor: Tensor, first: u32, geometry: Geometry, source: Staged },
        /// Converts pages of a tensor into dense elements in the staging area.
        Decode { tensor: Tensor, first: u32, geometry: Geometry, scalar: Scalar },
    }

    pub struct Request {
        pub notices: Vec<Notice>,
        pub action: Action,
    }

    /// A place in a kernel, and what happened there.
    pub struct Mark {
        pub core: u32,
        pub kernel: u8,
        /// Each a [`frame`], innermost first.
        pub frames: Vec<u32>,
        pub text: String,
    }

    /// A rule that a kernel broke.
    pub struct Finding {
        pub code: Code,
        pub title: String,
        pub marks: Vec<Mark>,
        pub help: String,
    }

    pub struct State {
        pub core: u32,
        pub kernel: komorebi_faults::Kernel,
        pub activity: Activity,
        /// As in a [`Mark`].
        pub frames: Vec<u32>,
        /// For a wait, who could end it and what they have done.
        pub note: Option<String>,
        pub help: Option<String>,
    }

    pub enum Reply {
        Done,
        /// `waited` is `None` after a fault, or if the host asked for the channel or has prints to take.
        Advanced {
            waited: Option<Waited>,
            clock: u64,
            prints: Vec<Print>,
            warnings: Vec<Finding>,
            fault: Option<Finding>,
        },
        Located { addresses: Vec<Vec<u64>> },
        Recorded { recording: recording::Recording },
        States { states: Vec<State> },
        Unrepresentable { index: usize, value: f64 },
        Failed { reason: String },
        /// The system refused something that the worker needs in order to start.
        NotStarted { errno: u32 },
    }
}

impl Group {
    pub fn cores(&self) -> Range<u32> {
        self.first..self.first + self.count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_survives_the_wire_and_no_damage_to_it_panics() {
        let mark = Mark { core: 3, kernel: 1, frames: vec![7, 9], text: "é".into() };
        let fault =
            Finding { code: Code::Crash, title: "b".into(), marks: vec![mark], help: "c".into() };
        let reply = Reply::Advanced {
            waited: Some(Waited::Stalled),
            clock: 1 << 40,
            prints: vec![],
            warnings: vec![],
            fault: Some(fault),
        };
        let mut bytes = Vec::new();
        reply.put(&mut bytes);
        assert_eq!(Reply::take(&mut &bytes[..]), Some(reply.clone()));
        for at in 0..bytes.len() {
            assert_eq!(Reply::take(&mut &bytes[..at]), None);
            let mut damaged = bytes.clone();
            damaged[at] = if damaged[at] == 0 { 0xFF } else { 0 };
            assert_ne!(Reply::take(&mut &damaged[..]), Some(reply.clone()));
        }
    }
}
