//! Turns groups of cores into a compiled tt-metal program.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU32, Ordering},
    thread,
    time::Duration,
};

use komorebi_device::{
    BufferSpec, Cache, CoreGroup, DeviceError, Kernel, KernelSpec, Key, Optimization, shown,
};
use komorebi_tile::Format;
use tt_metal_sys as sys;

use crate::{
    chip::{Chip, Core, Failure, Info, Program},
    placement::Placement,
    snapshot,
};

const HEADERS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// Limits of tt-metal 0.59 that are lower than those of later releases.
const BUFFERS: u32 = 32;
const RUNTIME_ARGS: usize = 256;

/// Failed compiles in this process. Asked again for a kernel that failed, tt-metal waits for ever
/// for the first attempt to end, so after a failure every kernel gets a new name.
static FAILURES: AtomicU32 = AtomicU32::new(0);

pub(crate) fn compile<'a>(
    chip: &'a mut Chip,
    placement: &Placement,
    cache: &Cache,
    groups: &[CoreGroup],
) -> Result<Program<'a>, DeviceError> {
    let _span = tracing::debug_span!("tt-metal compile").entered();
    groups.iter().try_for_each(|group| check_limits(chip.info(), group))?;
    let headers = cache.unpack("metal", HEADERS)?;
    let mut program = chip.new_program()?;
    let mut entries = Vec::new();
    for group in groups.iter().filter(|group| !group.cores.is_empty()) {
        let cores: Vec<Core> =
            group.cores.clone().map(|core| placement.core(core)).collect::<Result<_, _>>()?;
        let refused = |Failure(message)| DeviceError::Unsupported {
            what: format!("`{}`, which tt-metal refuses: {}", group.name, gist(&message)),
        };
        for buffer in &group.buffers {
            program.add_buffer(&cores, &buffer_settings(buffer)).map_err(refused)?;
        }
        for &value in &group.semaphores {
            program.add_semaphore(&cores, value).map_err(refused)?;
        }
        for spec in &group.kernels {
            let entry = write_sources(cache, spec, &headers)?;
            let settings = kernel_settings(group, spec);
            let kernel = program
                .add_kernel(&cores, &entry, &spec.compile_args, settings)
                .map_err(refused)?;
            for (&core, args) in cores.iter().zip(&spec.args).filter(|(_, args)| !args.is_empty()) {
                program.set_args(kernel, core, args).map_err(refused)?;
            }
            entries.push((entry, spec));
        }
    }
    program.compile().map_err(|Failure(message)| {
        FAILURES.fetch_add(1, Ordering::Relaxed);
        await_compilers(&entries);
        compile_error(cache, &entries, &message)
    })?;
    Ok(program)
}

fn check_limits(info: &Info, group: &CoreGroup) -> Result<(), DeviceError> {
    let needed: u64 = group.buffers.iter().map(BufferSpec::footprint).fold(0, u64::saturating_add);
    let free = info.l1_end - info.l1_start;
    let args = group.kernels.iter().flat_map(|spec| &spec.args).map(Vec::len).max().unwrap_or(0);
    let what = if let Some(buffer) = group.buffers.iter().find(|buffer| buffer.index >= BUFFERS) {
        format!("it has a buffer {}, and tt-metal 0.59 has only 0 to {}", buffer.index, BUFFERS - 1)
    } else if needed > free.into() {
        format!("its buffers take {needed} bytes, and a core has {free}")
    } else if args > RUNTIME_ARGS {
        format!(
            "a kernel has {args} arguments with the runtime's, and tt-metal 0.59 takes {RUNTIME_ARGS}"
        )
    } else {
        return Ok(());
    };
    Err(DeviceError::Unsupported { what: format!("`{}`: {what}", group.name) })
}

/// Returns the file to compile. Its name, which tt-metal passes to a shell, has no word of a user's.
fn write_sources(cache: &Cache, spec: &KernelSpec, headers: &Path) -> Result<PathBuf, DeviceError> {
    let mut files = snapshot::take(spec, headers)?;
    let key = files.iter().fold(Key::new(), |key, (_, text)| key.with(text));
    files[0].0 = format!("{}_{}_{}.cpp", spec.kernel, key.hex(), FAILURES.load(Ordering::Relaxed));
    Ok(cache.unpack("snapshot", &files)?.join(&files[0].0))
}

fn buffer_settings(buffer: &BufferSpec) -> sys::ttm_buffer {
    // A Tensix has no f64, and can only move such pages.
    let format = if buffer.format == Format::F64 { Format::U32 } else { buffer.format };
    let &BufferSpec { index, tile_rows, page_bytes, pages, .. } = buffer;
    sys::ttm_buffer { index, format: format.code().into(), tile_rows, page_bytes, pages }
}

fn kernel_settings(group: &CoreGroup, spec: &KernelSpec) -> sys::ttm_kernel {
    let direct = group.buffers.iter().filter(|buffer| buffer.unpack_to_registers);
    sys::ttm_kernel {
        processor: match spec.kernel {
            Kernel::Reader => sys::TTM_MOVER_0,
            Kernel::Compute => sys::TTM_COMPUTE,
            Kernel::Writer => sys::TTM_MOVER_1,
        },
        optimization: match spec.optimization {
            Some(Optimization::O0) => sys::TTM_O0,
            Some(Optimization::O1) => sys::TTM_O1,
            Some(Optimization::O2) => sys::TTM_O2,
            Some(Optimization::O3) => sys::TTM_O3,
            Some(Optimization::Os) => sys::TTM_OS,
            Some(Optimization::Ofast) => sys::TTM_OFAST,
            Some(Optimization::Oz) => sys::TTM_OZ,
            _ => sys::TTM_O_DEFAULT,
        },
        fidelity: group.compute.fidelity.phases(),
        fp32_dest_acc: group.compute.fp32_accumulate,
        dst_full_sync: group.compute.full_sync,
        math_approx: group.compute.approximate,
        bfp8_pack_precise: group.compute.precise_bfp8,
        unpack_to_dest: direct.fold(0, |mask, buffer| mask | 1 << buffer.index),
        ..Default::default()
    }
}

/// An exception's message without its place in tt-metal's source.
fn gist(message: &str) -> &str {
    message.split_once("\ninfo:\n").map_or(message, |(_, info)| info).trim()
}

/// Whether `text` names the folder in which tt-metal builds the kernel that starts at `entry`.
fn mentions(text: &str, entry: &Path) -> bool {
    entry.file_stem().is_some_and(|stem| text.contains(&*stem.to_string_lossy()))
}

/// tt-metal reports the first failure while its threads go on with the other kernels, and they
/// would crash if the device were closed under them. It has no call that waits for them, so this
/// waits until no compiler has been seen at work on these kernels for a while.
fn await_compilers(entries: &[(PathBuf, &KernelSpec)]) {
    const PAUSE: Duration = Duration::from_millis(25);
    const QUIET_LOOKS: u32 = 12;
    const MOST_LOOKS: u32 = 2400;
    let at_work = |process: fs::DirEntry| {
        let command = fs::read_to_string(process.path().join("cmdline")).unwrap_or_default();
        entries.iter().any(|(entry, _)| mentions(&command, entry))
    };
    let mut quiet = 0;
    for _ in 0..MOST_LOOKS {
        let seen = fs::read_dir("/proc").is_ok_and(|all| all.flatten().any(at_work));
        quiet = if seen { 0 } else { quiet + 1 };
        if quiet == QUIET_LOOKS {
            return;
        }
        thread::sleep(PAUSE);
    }
}

fn compile_error(cache: &Cache, entries: &[(PathBuf, &KernelSpec)], message: &str) -> DeviceError {
    let Some((_, spec)) = entries.iter().find(|(entry, _)| mentions(message, entry)) else {
        let what = format!("this program, which tt-metal refuses: {}", gist(message));
        return DeviceError::Unsupported { what };
    };
    // The chain of includes that leads to the author's file is tt-metal's and the snapshot's.
    let is_chain = |line: &&str| {
        line.trim_start().starts_with("from ") || line.starts_with("In file included from ")
    };
    let log = gist(message);
    let log = log.split_once("Log: ").or(log.split_once(".elf: ")).map_or(log, |(_, log)| log);
    let lines: Vec<_> = log.lines().filter(|line| !is_chain(line)).collect();
    let path = shown(cache, &spec.source.to_string_lossy()).into();
    DeviceError::Compile { kernel: spec.kernel, path, message: shown(cache, &lines.join("\n")) }
}
