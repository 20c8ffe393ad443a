//! Notes what a program compiles on one target, so that tt-metal's compiler can try it later.
//!
//! A kernel compiles only with its defines, compile arguments and buffers, which only the running
//! program knows. `scripts/check-metal-kernels` runs every program with `KOMOREBI_RECORD_KERNELS`
//! naming a folder, and finds a JSON file there for each distinct kernel.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use komorebi_device::{
    BufferSpec, ComputeSpec, CoreGroup, DeviceError, Kernel, KernelSpec, Key, Optimization,
};
use komorebi_tile::{Fidelity, Format};
use serde::{Deserialize, Serialize};

const OPTIMIZATIONS: [Optimization; 7] = {
    use Optimization::{O0, O1, O2, O3, Ofast, Os, Oz};
    [O0, O1, O2, O3, Os, Ofast, Oz]
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    kernel: String,
    source: PathBuf,
    include_dirs: Vec<PathBuf>,
    defines: Vec<(String, String)>,
    compile_args: Vec<u32>,
    optimization: Option<String>,
    buffers: Vec<Buffer>,
    phases: u32,
    fp32_accumulate: bool,
    full_sync: bool,
    approximate: bool,
    precise_bfp8: bool,
    vectors: bool,
}

#[derive(Serialize, Deserialize)]
struct Buffer {
    index: u32,
    format: String,
    tile_rows: u32,
    page_bytes: u32,
    unpack_to_registers: bool,
}

/// Records the kernels of `groups`, if `KOMOREBI_RECORD_KERNELS` asks for it.
pub fn note(groups: &[CoreGroup]) -> Result<(), DeviceError> {
    let Some(folder) = env::var_os("KOMOREBI_RECORD_KERNELS").map(PathBuf::from) else {
        return Ok(());
    };
    let write = |group, spec| -> io::Result<()> {
        let text = serde_json::to_vec(&Record::of(group, spec))?;
        fs::write(folder.join(Key::new().with(&text).hex() + ".json"), text)
    };
    groups
        .iter()
        .try_for_each(|group| group.kernels.iter().try_for_each(|spec| write(group, spec)))
        .map_err(DeviceError::io(format!("record kernels in {}", folder.display())))
}

/// Reads a record, as a group of one kernel on `core`. Its buffers have one page each.
pub fn load(path: &Path, core: u32) -> Result<CoreGroup, DeviceError> {
    let read = || {
        let record: Record = serde_json::from_slice(&fs::read(path)?)?;
        record.group(core).ok_or_else(|| io::Error::other("it names something unknown"))
    };
    read().map_err(DeviceError::io(format!("read the record {}", path.display())))
}

impl Record {
    fn of(group: &CoreGroup, spec: &KernelSpec) -> Self {
        let buffer = |buffer: &BufferSpec| Buffer {
            index: buffer.index,
            format: buffer.format.name().to_owned(),
            tile_rows: buffer.tile_rows,
            page_bytes: buffer.page_bytes,
            unpack_to_registers: buffer.unpack_to_registers,
        };
        Self {
            kernel: spec.kernel.name().to_owned(),
            source: spec.source.clone(),
            include_dirs: spec.include_dirs.clone(),
            defines: spec.defines.clone(),
            compile_args: spec.compile_args.clone(),
            optimization: spec.optimization.map(|level| format!("{level:?}")),
            buffers: group.buffers.iter().map(buffer).collect(),
            phases: group.compute.fidelity.phases(),
            fp32_accumulate: group.compute.fp32_accumulate,
            full_sync: group.compute.full_sync,
            approximate: group.compute.approximate,
            precise_bfp8: group.compute.precise_bfp8,
            vectors: group.compute.vectors,
        }
    }

    fn group(self, core: u32) -> Option<CoreGroup> {
        let buffer = |buffer: &Buffer| {
            let &Buffer { index, tile_rows, page_bytes, unpack_to_registers, .. } = buffer;
            let &format = Format::ALL.iter().find(|format| format.name() == buffer.format)?;
            Some(BufferSpec { index, format, tile_rows, page_bytes, pages: 1, unpack_to_registers })
        };
        let level = |name| OPTIMIZATIONS.into_iter().find(|level| format!("{level:?}") == name);
        Some(CoreGroup {
            name: self.source.display().to_string(),
            cores: core..core + 1,
            buffers: self.buffers.iter().map(buffer).collect::<Option<_>>()?,
            semaphores: Vec::new(),
            compute: ComputeSpec {
                fidelity: Fidelity::from_phases(self.phases)?,
                fp32_accumulate: self.fp32_accumulate,
                full_sync: self.full_sync,
                approximate: self.approximate,
                precise_bfp8: self.precise_bfp8,
                vectors: self.vectors,
            },
            kernels: vec![KernelSpec {
                kernel: Kernel::ALL.into_iter().find(|kernel| kernel.name() == self.kernel)?,
                source: self.source,
                include_dirs: self.include_dirs,
                defines: self.defines,
                compile_args: self.compile_args,
                args: Vec::new(),
                epilogue: None,
                compile_timeout: std::time::Duration::MAX,
                optimization: self.optimization.and_then(level),
                runtime: false,
            }],
        })
    }
}
