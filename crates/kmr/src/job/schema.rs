//! The tables of a job file, as serde reads them. `docs/jobs.md` explains each key.
//!
//! What is checked after parsing keeps its place in the file, for the error to point at.

use std::{collections::BTreeMap, path::PathBuf};

use komorebi::{Fidelity, Format, Kernel};
use serde::Deserialize;
use toml::Spanned;

use super::{
    arguments::Arguments,
    placement::{Placed, ShardSpec},
    values::{
        Define, Entry, HandlerSpec, KernelsSpec, LayoutName, Level, Named, Rectangle, Seconds,
        TensorNames, Word,
    },
};
use crate::shared_flags::Count;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JobSpec {
    #[serde(rename = "version")]
    _version: u32,
    pub program: Option<Spanned<ProgramSpec>>,
    pub programs: Vec<Spanned<ProgramSpec>>,
    pub limits: Option<Spanned<Limits>>,
    pub tensors: BTreeMap<String, Spanned<TensorSpec>>,
    pub commands: Vec<Spanned<CommandSpec>>,
    pub launches: Vec<Spanned<LaunchSpec>>,
    pub threads: Vec<Spanned<ThreadSpec>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table that describes a program")]
pub struct ProgramSpec {
    pub name: Option<String>,
    pub kernels: Option<Spanned<KernelsSpec>>,
    pub first: u32,
    pub cores: Option<Count>,
    pub buffers: Vec<BufferSpec>,
    pub buffers_of: Option<Spanned<String>>,
    pub reader_noc: u8,
    pub semaphores: Vec<Spanned<Word>>,
    pub fidelity: Option<Named<Fidelity>>,
    pub fp32_accumulate: bool,
    pub full_sync: bool,
    pub approximate: bool,
    pub precise_bfp8: bool,
    pub vectors: bool,
    pub broadcasts: Vec<BroadcastSpec>,
    pub dynamic: Option<DynamicSpec>,
    pub compile_args: PerKernel<Vec<Spanned<Word>>>,
    pub args: PerKernel<Spanned<Vec<Spanned<Entry>>>>,
    pub common_args: PerKernel<Vec<Spanned<Word>>>,
    pub arg_names: PerKernel<Vec<String>>,
    pub named_compile_args: PerKernel<BTreeMap<String, Spanned<Word>>>,
    pub named_tensors: PerKernel<BTreeMap<String, Spanned<TensorNames>>>,
    pub named_semaphores: BTreeMap<String, Spanned<Word>>,
    pub defines: BTreeMap<String, Define>,
    pub kernel_defines: PerKernel<BTreeMap<String, Define>>,
    pub include_dirs: Vec<PathBuf>,
    pub optimization: PerKernel<Level>,
    pub handlers: BTreeMap<String, u32>,
    pub handlers_from: Option<PathBuf>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with any of `reader`, `compute` and `writer`")]
pub struct PerKernel<T> {
    reader: Option<T>,
    compute: Option<T>,
    writer: Option<T>,
}

impl<T> Default for PerKernel<T> {
    fn default() -> Self {
        Self { reader: None, compute: None, writer: None }
    }
}

impl<T> PerKernel<T> {
    /// The kernels that are given something.
    pub fn iter(&self) -> impl Iterator<Item = (Kernel, &T)> {
        let all = Kernel::ALL.into_iter().zip([&self.reader, &self.compute, &self.writer]);
        all.filter_map(|(kernel, given)| Some((kernel, given.as_ref()?)))
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `index`, `pages` and `format`")]
pub struct BufferSpec {
    pub name: Option<String>,
    pub index: u32,
    pub pages: Option<usize>,
    pub over: Option<Spanned<String>>,
    pub shares: Option<u32>,
    pub format: Option<Named<Format>>,
    pub page_bytes: Option<usize>,
    pub tile_rows: Option<u32>,
    #[serde(default)]
    pub unpack_to_registers: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `along` and `buffer`")]
pub struct BroadcastSpec {
    pub along: Along,
    pub buffer: u32,
    pub block_pages: Option<usize>,
    #[serde(default)]
    pub args_first: bool,
    pub mover: Option<Mover>,
    pub first: Option<u32>,
    pub cores: Option<Count>,
    pub rectangle: Option<Rectangle>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Along {
    Rows,
    Columns,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mover {
    Reader,
    Writer,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `handler`")]
pub struct DynamicSpec {
    pub handler: HandlerSpec,
    pub message_bytes: Option<usize>,
    pub max_live: Option<usize>,
    pub counters: Option<usize>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table of limits")]
pub struct Limits {
    pub deadline: Option<Seconds>,
    pub wait_limit: Option<Seconds>,
    pub timeout: Option<Seconds>,
    pub depth: Option<usize>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with `file`, `shape` or `view`")]
pub struct TensorSpec {
    pub file: Option<Spanned<PathBuf>>,
    pub shape: Option<Vec<usize>>,
    pub fill: Option<Spanned<f64>>,
    pub ramp: bool,
    pub random: Option<u64>,
    pub format: Option<Named<Format>>,
    pub layout: Option<LayoutName>,
    pub tile_rows: Option<u32>,
    pub shard: Option<Spanned<ShardSpec>>,
    pub view: Option<Spanned<String>>,
    pub slice: Option<Spanned<SliceSpec>>,
    pub expect: Option<Spanned<ExpectSpec>>,
    pub save: Option<Spanned<PathBuf>>,
}

/// A half-open range of one axis.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `axis`, `start` and `end`")]
pub struct SliceSpec {
    pub axis: usize,
    #[serde(default)]
    pub start: usize,
    pub end: Option<usize>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with `file` or `fill`")]
pub struct ExpectSpec {
    pub file: Option<PathBuf>,
    pub fill: Option<f64>,
    pub tolerance: f64,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under `[[commands]]`")]
pub struct CommandSpec {
    pub handler: Spanned<HandlerSpec>,
    pub name: Option<String>,
    pub program: Option<Spanned<String>>,
    pub first: Option<u32>,
    pub cores: Option<Spanned<Count>>,
    #[serde(default)]
    pub queued: bool,
    pub args: Option<Spanned<Arguments>>,
    #[serde(default)]
    pub exclusive: bool,
    #[serde(default)]
    pub result: bool,
    pub expect: Option<Spanned<Word>>,
    pub wait: Option<bool>,
    #[serde(default)]
    pub after: Vec<Spanned<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table under `[[launches]]`")]
pub struct LaunchSpec {
    pub name: Option<String>,
    pub program: Option<Spanned<String>>,
    pub first: u32,
    pub cores: Option<Count>,
    pub on: Option<Spanned<Placed>>,
    pub args: PerKernel<Spanned<Vec<Spanned<Entry>>>>,
    pub together: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table under `[[threads]]`")]
pub struct ThreadSpec {
    pub file: Option<PathBuf>,
    pub source: Option<String>,
    pub clusters: Option<Vec<u32>>,
    pub words: Vec<Spanned<Word>>,
    pub regions: Vec<Spanned<TensorNames>>,
    pub defines: BTreeMap<String, Define>,
    pub deadline: Option<Seconds>,
    pub until_stopped: bool,
    pub serve: Vec<Serve>,
    pub serve_all: bool,
    pub expect: Option<Spanned<Word>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `cluster` and `core`")]
pub struct Serve {
    #[serde(default)]
    pub first: u32,
    pub cores: Option<Count>,
    pub cluster: u32,
    pub core: u32,
}
