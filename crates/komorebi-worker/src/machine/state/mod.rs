//! The card's state. Nothing here knows of a kernel's call.

mod access;
mod buffer;
mod compute;
mod constants;
mod contents;
mod core;
mod dram;
mod kernel_recorder;
mod l1;
mod l1_map;
mod meter;
mod packer;
mod pending;
mod processor;
mod recorder;
mod registers;
mod setup;
mod shadow;
mod shuffle;
mod signal;
mod steps;
mod tile_walk;
mod transfer;
mod unwritten;
mod world;

pub use self::core::{Core, X280};
pub use access::{ATOMICS, Access, CallSite, READS, WRITES, WRITES_SENT};
pub use buffer::{Buffer, Need, Usage, Window};
pub use compute::{Change, Scratch};
pub use constants::Lack;
pub use contents::BlankUse;
pub use dram::{BankAddress, Dram};
pub use kernel_recorder::{CallKind, CallStart, CoreView, SHORTEST_WAIT};
pub use l1::{L1, Source};
pub use l1_map::L1Map;
pub use packer::{Packer, PackerTask};
pub use pending::{Peer, Pending, PendingTransfers, overlap};
pub use processor::{COMPUTE, PrivateRam, Processor, Spin, Status, StoreRun, Watch, ram_bytes};
pub use recorder::{CoreRecorder, Entry, Recorder};
pub use registers::{REGISTERS, bits};
pub use setup::{Operation, PACKER, Packing, SOURCE_A, SOURCE_B, Setup, dimension};
pub use shadow::{Arrival, FLAG_BYTES, Use, Uses};
pub use shuffle::{DelayRng, Delays, Lane};
pub use signal::{Effect, Signal, VectorClock};
pub use steps::{Action, PACKER_TRACK, Place, SentTransfer, Step, Store, Track};
pub use transfer::{
    Data, Kept, Origin, Packet, Payload, Read, Rectangle, Target, Traffic, Transfer, TransferKind,
};
pub use world::World;
