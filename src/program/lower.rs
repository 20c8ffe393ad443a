//! From a program to what a device runs, with the checks that need a session.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use komorebi_device::{BufferSpec, Cache, CoreGroup, KernelSpec, cpp::includes};

use super::{Program, builder::ACCESSOR_IN_DRAM, macros};
use crate::{Arg, Capability, Error, Kernel, Result, args, command::Cores, machine::Machine};

/// tt-metal's portable limit on a kernel's arguments.
const MOST_ARGS: usize = 341;
/// They travel on a compiler's command line.
const MOST_COMPILE_ARGS: usize = 4096;
/// In a loaded program, indices from here on are kept for the runtime.
const FIRST_RESERVED_BUFFER: u32 = 29;

static INCLUDE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/include.rs"));
static RUNTIME: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/runtime.rs"));

/// The name and text of every header that a kernel can include on the emulator, for `kmr new`.
pub fn kernel_headers() -> Vec<(&'static str, String)> {
    let ours = INCLUDE.iter().map(|&(name, text)| (name, text.into()));
    let all = ours.chain(komorebi_emulator::headers());
    all.map(|(name, text)| (name, text.into_owned())).collect()
}

/// The device runtime's files, where a compiler can read them.
#[derive(Debug)]
pub(crate) struct Runtime {
    pub cache: Cache,
    pub include: PathBuf,
    kernels: PathBuf,
    pub compile_timeout: Duration,
}

impl Runtime {
    pub fn of(machine: &Machine) -> Result<&Self> {
        let cell = &machine.runtime;
        if let Some(runtime) = cell.get() {
            return Ok(runtime);
        }
        let unpacked = machine.lift(Cache::open().and_then(|mut cache| {
            let include = cache.unpack_and_pin("device-kernels/include", INCLUDE)?;
            let kernels = cache.unpack_and_pin("device-kernels/runtime", RUNTIME)?;
            Ok(Self { cache, include, kernels, compile_timeout: machine.scaled(machine.timeout) })
        }))?;
        Ok(cell.get_or_init(|| unpacked))
    }

    /// A source, and the files that it may include from any of `folders` but the runtime's.
    pub fn own_files(&self, source: &Path, folders: &[PathBuf]) -> Vec<PathBuf> {
        let own = folders.iter().filter(|&folder| *folder != self.include).cloned();
        includes::reachable(&[source.into()], &Vec::from_iter(own)).files
    }

    /// One of the runtime's own kernels, with its arguments for each core.
    pub fn kernel(&self, kernel: Kernel, file: &str, args: Vec<Vec<u32>>) -> KernelSpec {
        KernelSpec {
            kernel,
            source: self.kernels.join(file),
            epilogue: None,
            compile_timeout: self.compile_timeout,
            include_dirs: vec![self.include.clone()],
            defines: Vec::new(),
            compile_args: Vec::new(),
            args,
            optimization: None,
            runtime: true,
        }
    }
}

/// The runtime's words before a kernel's own, on a core counted from the program's first.
type StartWords<'a> = &'a dyn Fn(Kernel, u32) -> Vec<u32>;

/// Turns programs into groups for one launch.
pub(crate) struct Lowering<'a> {
    machine: &'a Arc<Machine>,
    /// Every argument given out, so that its tensor outlives the launch.
    pub kept: Vec<Arg>,
}

impl<'a> Lowering<'a> {
    pub fn new(machine: &'a Arc<Machine>) -> Self {
        Self { machine, kept: Vec::new() }
    }

    /// Each program with its cores of the grid, if no two share one.
    pub fn place<'p>(
        &self,
        programs: impl IntoIterator<Item = &'p Program>,
    ) -> Result<Vec<(Program, Range<u32>)>> {
        let mut placed: Vec<(Program, Range<u32>)> = Vec::new();
        for program in programs {
            let cores = self.cores(program)?;
            if let Some((other, theirs)) = placed
                .iter()
                .find(|(_, theirs)| theirs.start < cores.end && cores.start < theirs.end)
            {
                return Err(program.error(format!(
                    "its cores {cores:?} overlap those of `{}`, {theirs:?}; give each program its own",
                    other.name()
                )));
            }
            placed.push((program.clone(), cores));
        }
        Ok(placed)
    }

    fn cores(&self, program: &Program) -> Result<Range<u32>> {
        let grid = self.machine.device.describe().grid;
        Cores::within(program.cores.as_ref(), grid.cores(), &|| {
            format!("program `{}`", program.name())
        })
    }

    /// With `start`, the program is loaded: idle kernels stand in for those that it leaves out.
    pub fn group(&mut self, program: &Program, start: Option<StartWords<'_>>) -> Result<CoreGroup> {
        let (checked, given) = (&*program.checked, &program.checked.given);
        let cores = self.cores(program)?;
        let capabilities = &self.machine.device.describe().capabilities;
        if program.uses_vectors() && !capabilities.contains(&Capability::Vectors) {
            let what = format!("`{}`, which uses km::Vector; use tile operations", program.name());
            return Err(Error::Unsupported { target: self.machine.target, what });
        }
        if start.is_some() {
            if checked.routing.is_none() {
                checked.kernels.check_loadable().map_err(|problem| program.error(problem))?;
            }
            if let Some(buffer) =
                checked.buffers.iter().find(|buffer| buffer.index >= FIRST_RESERVED_BUFFER)
            {
                let (index, last) = (buffer.index, FIRST_RESERVED_BUFFER - 1);
                return Err(program
                    .error(format!("buffer {index} is kept for the runtime; use 0 to {last}")));
            }
        }
        let runtime = Runtime::of(self.machine)?;
        let (files, mut include_dirs) =
            self.machine.lift(checked.kernels.on_disk(&runtime.cache))?;
        include_dirs.extend(checked.include_dirs.iter().chain([&runtime.include]).cloned());

        let epilogue = checked.header.as_ref().map(|header| header.epilogue(&runtime.cache, ""));
        let epilogue = self.machine.lift(epilogue.transpose())?.flatten();

        let description = self.machine.device.describe();
        let broadcasts = (0..).zip(&given.broadcasts).map(|(id, broadcast)| {
            let words = broadcast.words(id, &checked.buffers, description, &cores);
            Ok((broadcast.kernel(), words.map_err(|problem| program.error(problem))?))
        });
        let broadcasts = broadcasts.collect::<Result<Vec<_>>>()?;

        let mut kernels = Vec::new();
        for (kernel, own) in Kernel::ALL.into_iter().zip(&given.per_kernel) {
            let what = || format!("the {kernel} kernel of `{}`", program.name());
            let mut args = Vec::new();
            for core in 0..cores.len() {
                let mut words = start.map_or_else(Vec::new, |start| start(kernel, core as u32));
                let mut list = own.args.as_ref().map_or_else(Vec::new, |args| args.0(core));
                for (_, words) in broadcasts.iter().filter(|(mover, _)| *mover == kernel) {
                    list.extend(words[core].map(Arg::from));
                }
                words.extend(args::words(&list, MOST_ARGS - words.len(), self.machine, &what)?);
                self.kept.extend(list);
                args.push(words);
            }
            if checked.routing.is_some() && kernel != Kernel::Compute {
                let mover = runtime.kernel(kernel, &format!("messages_{kernel}.cpp"), args);
                // The accessor of the queues, whose page size comes with the arguments.
                kernels.push(KernelSpec { compile_args: vec![ACCESSOR_IN_DRAM, 64], ..mover });
                continue;
            }
            let Some(source) = files.get(&kernel) else {
                kernels.extend(
                    start.map(|_| runtime.kernel(kernel, &format!("idle_{kernel}.cpp"), args)),
                );
                continue;
            };
            let first = start.map_or(0, |start| start(kernel, 0).len());
            let named = own.names.lower(&mut args, (first, MOST_ARGS), self.machine, &what)?;
            self.kept.extend(own.names.common());
            let mut defines = given.defines.clone();
            defines.extend(own.defines.clone());
            let what = || format!("the compile of {}", what());
            kernels.push(KernelSpec {
                kernel,
                source: source.clone(),
                epilogue: epilogue.clone(),
                compile_timeout: runtime.compile_timeout,
                include_dirs: include_dirs.clone(),
                defines: defines.into_iter().chain(named).collect(),
                compile_args: args::words(
                    &own.compile_args,
                    MOST_COMPILE_ARGS,
                    self.machine,
                    &what,
                )?,
                args,
                optimization: own.optimization,
                runtime: false,
            });
        }
        Ok(CoreGroup {
            name: program.name().into(),
            cores,
            kernels,
            buffers: checked.buffers.clone(),
            semaphores: given.semaphores.clone(),
            compute: given.compute,
        })
    }

    /// The words that the user gives to the kernels of a launch, any of which may be a tensor's
    /// address: the arguments that were `kept`, compile arguments, and the numbers in macros.
    pub fn words(
        machine: &Arc<Machine>,
        kept: &[Arg],
        groups: &[CoreGroup],
    ) -> impl Iterator<Item = u32> {
        let constants = groups.iter().flat_map(|group| &group.kernels).flat_map(|kernel| {
            let defined = kernel.defines.iter().flat_map(|(_, value)| macros::numbers(value));
            kernel.compile_args.iter().copied().chain(defined)
        });
        kept.iter().filter_map(|arg| arg.word(machine, 0, &String::new).ok()).chain(constants)
    }

    /// The L1 that the largest set of buffers needs, if each fits in `free` bytes.
    pub fn buffer_bytes(groups: &[CoreGroup], free: u64) -> Result<u64> {
        groups.iter().try_fold(0, |most, group| {
            let needed = group.buffers.iter().map(BufferSpec::footprint).sum();
            let largest = group.buffers.iter().max_by_key(|buffer| buffer.footprint());
            let Some(largest) = largest.filter(|_| needed > free) else {
                return Ok(most.max(needed));
            };
            let room = free.saturating_sub(needed - largest.footprint());
            let pages_that_fit = (room / u64::from(largest.page_bytes)) as u32;
            let program = group.name.clone();
            Err(Error::BuffersExceedL1 {
                program,
                needed,
                free,
                index: largest.index,
                pages_that_fit,
            })
        })
    }
}
