//! X280 threads, for a target that can run them.

use std::{path::PathBuf, time::Duration};

/// One core of an X280 cluster.
#[derive(Clone, Copy, Debug)]
pub struct X280Core {
    /// The number by which a [`Device`](crate::Device) reaches its local memory, as it does an L1.
    pub number: u32,
    /// Its NoC x and y.
    pub noc: (u32, u32),
}

/// A C program for the four cores of each of some clusters. The target supplies `kmx.h`'s functions.
#[derive(Clone, Debug)]
pub struct ThreadSpec {
    /// From 1 to 3. No other thread of the launch has them.
    pub clusters: Vec<u32>,
    /// The absolute path of a file that defines `kmx_main`.
    pub source: PathBuf,
    /// How long the compiler may take.
    pub compile_timeout: Duration,
    /// Absolute folders to search for its headers.
    pub include_dirs: Vec<PathBuf>,
    /// The absolute folder with `kmx.h` and the ABI.
    pub runtime_dir: PathBuf,
    /// Macros. Names are identifiers, and values hold no line break.
    pub defines: Vec<(String, String)>,
    /// The address of each core's `km_thread_t`.
    pub block: u32,
}
