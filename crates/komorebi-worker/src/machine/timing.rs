//! What things cost on a Blackhole, in cycles at 1.35 GHz.
//!
//! "ISA" is Tenstorrent's ISA documentation, and "card" a figure that the authors of the original
//! Komorebi measured on a P150. Plain C++ is charged in `komorebi/emulator/hooks.h`, and the runtime
//! in `km_cost.hpp`.

/// A time that never comes.
pub const NEVER: u64 = u64::MAX;

/// The host writes a few lines of L1 (card: 0.18 us a line).
pub const HOST_POST: u64 = 243;

/// A load from L1 whose value is needed soon (card), and a store.
pub const L1_LOAD: u64 = 8;
pub const L1_STORE: u64 = 1;
/// A wait, reserve, push or pop, or a barrier, that does not block (an estimate).
pub const BUFFER_CALL: u64 = 10;

/// Issuing a transfer (card: 28.5 ns for each tile of a block).
pub const NOC_ISSUE: u64 = 38;
/// Entering or leaving the NoC, and one hop (ISA).
pub const NOC_END: u64 = 5;
pub const NOC_HOP: u64 = 9;
/// A link carries one flit a cycle, and a packet has one more for its header (ISA).
pub const FLIT_BYTES: u64 = 64;
/// A multicast is slower than a link (tt-metal's test bounds: 24 to 39).
pub const MULTICAST_BYTES_PER_CYCLE: u64 = 32;
/// One core takes an atomic this often (card: 10.7).
pub const ATOMIC: u64 = 11;

/// A read's time inside a DRAM controller (card: what is left of a 0.5 us tile read).
pub const DRAM_LATENCY: u64 = 235;
/// A bank's bandwidth, and the least that a request occupies it (tt-metal's measurements).
pub const BANK_BYTES_PER_CYCLE: u64 = 47;
pub const BANK_REQUEST: u64 = 16;

/// Unpacking a tile alone (card: 45.2), and its rate inside a block (card: 19.3 for bf16).
pub const UNPACK_TILE: u64 = 45;
pub const UNPACK_BYTES_PER_CYCLE: u64 = 108;
/// Unpacking f32 straight to the registers (card: 125.8).
pub const UNPACK_DIRECT: u64 = 126;
/// Packing a tile is a start and then a rate (card: 33.4 for bf16, 49.2 for f32).
pub const PACK_START: u64 = 17;
pub const PACK_BYTES_PER_CYCLE: u64 = 128;
/// One phase of a tile product, and what a product costs besides (card: 36.4 and 68.3).
pub const MATMUL_PHASE: u64 = 16;
pub const MATMUL_EXTRA: u64 = 4;
/// A copy, add or subtract on the matrix unit, or one phase of a multiply (ISA).
pub const ELEMENTWISE: u64 = 8;
/// An add or multiply of two tiles on the vector unit (card), and a fill (one store a row).
pub const VECTOR_BINARY: u64 = 167;
pub const VECTOR_FILL: u64 = 64;
/// Each of acquire, commit, wait and release (card: 20.6 in all).
pub const REGISTER_CALL: u64 = 5;
/// An operation's init (an estimate), and the whole start-up (tt-metal: about 480).
pub const OPERATION_INIT: u64 = 8;
pub const STARTUP: u64 = 480;
