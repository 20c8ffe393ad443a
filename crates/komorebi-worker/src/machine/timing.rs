//! What things cost on a Blackhole, in cycles at 1.35 GHz. `docs/timing.md` gives the method.
//!
//! "ISA" is Tenstorrent's ISA documentation, and "card" a figure that the authors of the original
//! Komorebi measured on a P150; a constant is that figure less the loop around it. "Fitted" is to the
//! fitted set of `calibration`. The runtime's own code is charged in `km_cost.hpp`, and the vector
//! unit's functions have their lengths where they are defined.

/// A time that never comes.
pub const NEVER: u64 = u64::MAX;

/// The host writes a few lines of L1 (card: 0.18 us a line).
pub const HOST_POST: u64 = 243;

/// From the return of a core's last kernel to the start of the next program's, as on `metal`: the
/// writer replaces the launch message and the firmware starts it (both counted on the simulator), and
/// in between the core waits for the dispatcher's go signal (half the time of a multicast).
pub const RESTART: u64 = 140 + 490 + 280;
/// What each of that program's buffers adds in the firmware (counted on the simulator).
pub const RESTART_BUFFER: u64 = 17;

/// What a kernel's own instructions cost. The compiler adds them up for each basic block.
#[allow(missing_docs, reason = "one line tells of several")]
pub mod scalar {
    /// The test and the branch that end a block (fitted).
    pub const BRANCH: u64 = 2;
    /// An integer instruction, a multiply whose result is needed, and a store (card).
    pub const INTEGER: u64 = 1;
    pub const MULTIPLY: u64 = 2;
    pub const STORE: u64 = 1;
    /// A load from the processor's own RAM (fitted).
    pub const LOAD: u64 = 2;
    /// A division, and a call with its return (estimates).
    pub const DIVIDE: u64 = 20;
    pub const CALL: u64 = 4;
    /// An add or a multiply of singles, which is software (card: 153 for the two).
    pub const FLOAT: u64 = 76;
    /// A comparison or a conversion, and a division or a root (estimates).
    pub const FLOAT_SIMPLE: u64 = 30;
    pub const FLOAT_DIVIDE: u64 = 200;
}

/// A load from L1 whose value is needed soon, and a store (card).
pub const L1_LOAD: u64 = 8;
pub const L1_STORE: u64 = 1;
/// A wait, reserve, push or pop that does not block, and the same for a barrier (fitted).
pub const BUFFER_CALL: u64 = 13;
pub const BARRIER: u64 = 8;

/// Working out an address and issuing a read, or anything else (fitted).
pub const READ_ISSUE: u64 = 38;
pub const WRITE_ISSUE: u64 = 42;
/// Entering or leaving the NoC, and one hop (ISA).
pub const NOC_END: u64 = 5;
pub const NOC_HOP: u64 = 9;
/// A link carries one flit a cycle, and each packet has one more for its header (ISA).
pub const FLIT_BYTES: u64 = 64;
pub const PACKET_BYTES: u64 = 16384;
/// A packet that gives way at a router holds the links behind it for this share of its length
/// (fitted). A write keeps to one virtual channel, while a response may change to a second (ISA).
pub const WRITE_STALL_PERCENT: u64 = 175;
pub const RESPONSE_STALL_PERCENT: u64 = 18;
/// The share of the responses behind a waiting one that get their turn first (fitted).
pub const RESPONSE_SHARING_PERCENT: u64 = 74;
/// A multicast's rate once its path is reserved (tt-metal's test bounds, for linked packets).
pub const MULTICAST_BYTES_PER_CYCLE: u64 = 39;
/// One core takes an atomic this often (card: 10.7).
pub const ATOMIC: u64 = 11;
/// What each core's report adds to a command (fitted). The measured dispatcher gets one report,
/// which the cores have gathered row by row.
pub const REPORT: u64 = 1;

/// A read's time inside a DRAM controller, and a write's until it is acknowledged (fitted).
pub const DRAM_READ_LATENCY: u64 = 200;
pub const DRAM_WRITE_LATENCY: u64 = 20;
/// A bank's bandwidth, and the least that a request occupies it (tt-metal: 46.3 and 16.4).
pub const BANK_BYTES_PER_CYCLE: u64 = 46;
pub const BANK_REQUEST: u64 = 16;
/// A bank's turn from reading to writing or back, spread over the requests that share it (fitted).
pub const BANK_TURN: u64 = 5;

/// For how long a transfer occupies its bank.
#[inline]
pub fn bank_cycles(bytes: u32) -> u64 {
    u64::from(bytes).div_ceil(BANK_BYTES_PER_CYCLE).max(BANK_REQUEST)
}

/// Unpacking a tile (card: 45.2), and f32 straight to the registers (card: 125.8).
pub const UNPACK_TILE: u64 = 43;
pub const UNPACK_DIRECT: u64 = 124;
/// Unpacking for a product takes at least this, and otherwise goes at this rate (fitted).
pub const UNPACK_PRODUCT: u64 = 58;
pub const UNPACK_BYTES_PER_CYCLE: u64 = 112;
/// Packing a tile is a start and then a rate (card: 33.4 for bf16, 49.2 for f32). One that adds to
/// L1 moves its bytes twice.
pub const PACK_START: u64 = 15;
pub const PACK_BYTES_PER_CYCLE: u64 = 128;
/// From the packer's push until the pages can be seen, since its writes must land first (fitted).
pub const PACK_LATENCY: u64 = 38;
/// One phase of a tile product (tt-metal), and what each call costs besides (fitted).
pub const MATMUL_PHASE: u64 = 16;
pub const MATMUL_CALL: u64 = 18;
/// A copy, add or subtract on the matrix unit, or one phase of a multiply (ISA).
pub const ELEMENTWISE: u64 = 8;
/// What a function of the vector unit costs besides one cycle for each instruction and vector
/// (card: 142 for a square, 368 for a reciprocal).
pub const VECTOR_CALL: u64 = 13;
/// An add or multiply of two tiles there (card: 167), and a fill (one store a row).
pub const VECTOR_BINARY: u64 = 165;
pub const VECTOR_FILL: u64 = 64;
/// Estimates, from their 16 and 8 instructions for each vector.
pub const VECTOR_RANDOM: u64 = 525;
pub const VECTOR_DROPOUT: u64 = 269;
/// An estimate for moving one row between registers.
pub const VECTOR_ROW: u64 = 16;
/// Each of acquire and commit on math, and of wait and release on pack (card: 20.6 for a turn).
pub const REGISTER_CALL: u64 = 9;
/// An operation's init (fitted), and the whole start-up (tt-metal: about 480).
pub const OPERATION_INIT: u64 = 16;
pub const STARTUP: u64 = 480;
/// The unpacker or the packer drains and takes other formats (card: 131, with an init).
pub const FORMAT_CHANGE: u64 = 114;
