//! The card's state. Nothing here knows of a kernel's call.

mod buffer;
mod compute;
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
mod shuffle;
mod transfer;
mod world;

pub use self::core::{Core, X280};
pub use buffer::{Buffer, Need, Usage, Window};
pub use compute::{Change, Scratch};
pub use dram::{BankAddress, Dram};
pub use kernel_recorder::{CallKind, CallStart, CoreView, KernelRecorder};
pub use l1::{L1, Source};
pub use l1_map::L1Map;
pub use packer::{Packer, PackerTask};
pub use pending::{Peer, Pending, PendingTransfers};
pub use processor::{COMPUTE, PrivateRam, Processor, Status, Watch, ram_bytes};
pub use recorder::{CoreRecorder, Entry, Recorder};
pub use registers::REGISTERS;
pub use setup::{Operation, PACKER, Packing, SOURCE_A, SOURCE_B, Setup, dimension};
pub use shuffle::{DelayRng, Delays, Lane};
pub use transfer::{
    ATOMICS, Access, CallSite, Data, Origin, Payload, READS, Read, Rectangle, Transfer,
    TransferKind, WRITES, WRITES_SENT,
};
pub use world::World;
