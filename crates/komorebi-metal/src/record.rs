//! Records the kernels that a program launches on one target, so that tt-metal's compiler can try
//! it later.
//!
//! A kernel compiles only with its defines, compile arguments and buffers, which only the running
//! program knows. `scripts/check-metal-kernels` runs every program with `KOMOREBI_RECORD_KERNELS`
//! naming a folder, and finds a JSON file there for each distinct kernel.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use komorebi_device::{
    BufferSpec, ComputeSpec, DeviceError, Kernel, KernelSpec, Key, Optimization, ProgramSpec,
};
use komorebi_tile::{Fidelity, Format};
use serde::{Deserialize, Serialize};

const OPTIMIZATIONS: [Optimization; 7] = {
    use Optimization::{O0, O1, O2, O3, Ofast, Os, Oz};
    [O0, O1, O2, O3, Os, Ofast, Oz]
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct RecordedKernel {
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

/// Writes a file for each kernel of the programs into `folder`.
pub fn save(folder: &Path, programs: &[ProgramSpec]) -> Result<(), DeviceError> {
    let write = |program, spec| -> io::Result<()> {
        let text = serde_json::to_vec(&RecordedKernel::of(program, spec))?;
        fs::write(folder.join(Key::new().with(&text).hex() + ".json"), text)
    };
    programs
        .iter()
        .try_for_each(|program| program.kernels.iter().try_for_each(|spec| write(program, spec)))
        .map_err(DeviceError::io(format!("record kernels in {}", folder.display())))
}

/// Reads a record, as a program of one kernel on `core`. Its buffers have one page each.
pub fn load(path: &Path, core: u32) -> Result<ProgramSpec, DeviceError> {
    let read = || {
        let record: RecordedKernel = serde_json::from_slice(&fs::read(path)?)?;
        record.program(core).ok_or_else(|| io::Error::other("it names something unknown"))
    };
    read().map_err(DeviceError::io(format!("read the record {}", path.display())))
}

impl RecordedKernel {
    fn of(program: &ProgramSpec, spec: &KernelSpec) -> Self {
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
            buffers: program.buffers.iter().map(buffer).collect(),
            phases: program.compute.fidelity.phases(),
            fp32_accumulate: program.compute.fp32_accumulate,
            full_sync: program.compute.full_sync,
            approximate: program.compute.approximate,
            precise_bfp8: program.compute.precise_bfp8,
            vectors: program.compute.vectors,
        }
    }

    fn program(self, core: u32) -> Option<ProgramSpec> {
        let buffer = |buffer: &Buffer| {
            let &Buffer { index, tile_rows, page_bytes, unpack_to_registers, .. } = buffer;
            let &format = Format::ALL.iter().find(|format| format.name() == buffer.format)?;
            Some(BufferSpec {
                index,
                format,
                tile_rows,
                page_bytes,
                pages: 1,
                unpack_to_registers,
                place: Default::default(),
            })
        };
        let level = |name| OPTIMIZATIONS.into_iter().find(|level| format!("{level:?}") == name);
        let kernel = Kernel::ALL.into_iter().find(|kernel| kernel.name() == self.kernel)?;
        Some(ProgramSpec {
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
                untimed: false,
            },
            kernels: vec![KernelSpec {
                include_dirs: self.include_dirs,
                defines: self.defines,
                compile_args: self.compile_args,
                optimization: self.optimization.and_then(level),
                ..KernelSpec::new(kernel, self.source, Duration::MAX)
            }],
        })
    }
}
