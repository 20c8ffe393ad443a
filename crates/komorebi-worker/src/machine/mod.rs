//! The model of the card: what each kernel call does, and when.
//!
//! A kernel's call is a method of [`Call`]. One that cannot finish yet records why and returns
//! [`Pause`]; it is called again when the kernel is woken, so it must test first and act last.
//! During a round a core touches only its own state and reads the [`World`]. What it sends waits in
//! its outbox until the [`Fabric`] carries it, between rounds.

mod buffer;
mod call;
mod checks;
mod compute;
mod core;
mod describe;
mod dram;
mod fabric;
mod l1;
mod links;
mod noc;
mod operands;
mod packer;
mod pointers;
mod processor;
mod record;
mod setup;
mod sfpu;
mod shuffle;
mod timing;
mod vector;
mod x280;

pub use self::core::Core;
pub use crate::native::Frames;
pub use call::{Call, Execution, World};
pub use checks::Places;
pub use dram::Dram;
pub use fabric::Fabric;
pub use record::{CallKind, Log};
pub use timing::{HOST_POST, NEVER, scalar};

/// The index of compute among a core's processors, which are in the order of [`NAMES`].
const COMPUTE: usize = 1;
const NAMES: [&str; 3] = ["reader", "compute kernel", "writer"];

/// The kernel must stop here. Its processor's state, or its core's fault, says why.
#[derive(Debug)]
pub struct Pause;

/// The answer to a kernel's call.
pub type Step<T = ()> = Result<T, Pause>;

/// "1 page", "2 pages".
fn count(number: impl Into<u64>, noun: &str) -> String {
    match number.into() {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}
