//! The card that is emulated, and where its memories lie in the one file that both processes share.

use std::ops::Range;

/// Bytes of L1 in a core.
pub const L1_BYTES: u32 = 1536 * 1024;
/// The first byte of L1 that programs may use. Arguments and semaphores lie below it.
pub const L1_FREE: u32 = 0x1B480;
/// DRAM banks.
pub const BANKS: u32 = 8;
/// The addresses of a bank that tensors may have. Small numbers are never taken for one, and the
/// worker keeps pages of poison there.
pub const BANK_ADDRESSES: Range<u64> = 1 << 20..(4 << 30) - (16 << 20);
/// The largest grid of workers: a whole die, less the dispatcher's column.
pub const MAX_COLUMNS: u32 = 13;
/// See [`MAX_COLUMNS`].
pub const MAX_ROWS: u32 = 10;

/// The X280 cores that can run threads, and those of one cluster.
pub const X280_CORES: u32 = 12;
/// See [`X280_CORES`].
pub const CLUSTER_CORES: u32 = 4;
/// Their NoC x. Each has a row of its own, where a card has one node for a cluster.
pub const X280_X: u32 = 8;

/// The channel starts the file.
pub const CHANNEL_BYTES: u64 = 256 << 20;
/// The distance between banks in the file.
pub const BANK_BYTES: u64 = 4 << 30;
/// Where bank 0 starts.
pub const DRAM: u64 = 1 << 30;
/// Where arrays lie while they are converted.
pub const STAGING: u64 = DRAM + BANKS as u64 * BANK_BYTES;
/// The size of the file. It takes memory only where it has been touched.
pub const FILE_BYTES: u64 = STAGING + (64 << 30);

/// Where a core's L1 starts.
pub const fn l1(core: u32) -> u64 {
    CHANNEL_BYTES + core as u64 * (2 << 20)
}

/// The NoC x of a column. Columns 8 and 9 of the die hold no workers.
pub const fn noc_x(column: u32) -> u32 {
    if column < 7 { column + 1 } else { column + 3 }
}

/// The NoC y of a row.
pub const fn noc_y(row: u32) -> u32 {
    row + 2
}

/// The NoC x and y of a core. The dispatcher's is to the right of the first row, and the X280
/// cores are numbered after it.
pub const fn noc(core: u32, columns: u32, rows: u32) -> (u32, u32) {
    if core > columns * rows {
        return (X280_X, core - columns * rows - 1);
    } else if core == columns * rows {
        return (noc_x(columns), noc_y(0));
    }
    (noc_x(core % columns), noc_y(core / columns))
}
