//! Turns programs into what a device runs, with the checks that need a session.

use std::{ops::Range, sync::Arc};

use komorebi_device::{BufferSpec, KernelSpec, ProgramSpec, ThreadSpec};

use super::{Program, macros, memory, settings::ACCESSOR_IN_DRAM};
use crate::{Arg, Capability, Error, Kernel, Result, chip::Chip, values::args};

/// In a loaded program, the runtime has the buffers from this index on.
const FIRST_RESERVED_BUFFER: u32 = 29;

/// A command has a byte for its program, and one value of it means none.
const MAX_PROGRAMS: usize = 255;

/// Gives the runtime's arguments, which come before a kernel's own, for a core of the program.
type RuntimeArgs<'a> = &'a dyn Fn(Kernel, u32) -> Vec<u32>;

/// The programs and threads that start together on a chip, for a load or for a plain launch.
#[derive(Debug)]
pub(crate) struct Launch {
    pub chip: Arc<Chip>,
    /// Each program, with its cores of the grid.
    pub programs: Vec<(Program, Range<u32>)>,
    /// One for each program, in order. A load adds the dispatcher's at the end.
    pub specs: Vec<ProgramSpec>,
    pub threads: Vec<ThreadSpec>,
    /// The arguments of all kernels and threads, which keep their tensors alive.
    pub args: Vec<Arg>,
    /// The L1 that is set aside for the code of programs that share cores.
    pub code_room: Range<u32>,
    /// See [`Load::untimed`](crate::Load::untimed).
    pub untimed: bool,
}

impl Launch {
    /// Places programs on the grid. Call [`lower`](Self::lower) for each of them next.
    pub fn new<'p>(
        chip: &Arc<Chip>,
        programs: impl IntoIterator<Item = &'p Program>,
    ) -> Result<Self> {
        let mut placed: Vec<(Program, Range<u32>)> = Vec::new();
        for program in programs {
            placed.extend(program.on_runs(chip.description().grid)?);
        }
        let (specs, threads, args, code_room, untimed) = Default::default();
        Ok(Self {
            chip: Arc::clone(chip),
            programs: placed,
            specs,
            threads,
            args,
            code_room,
            untimed,
        })
    }

    /// A launch of plain tt-metal kernels, without the runtime.
    pub fn plain(chip: &Arc<Chip>, programs: &[&Program]) -> Result<Self> {
        let mut launch = Self::new(chip, programs.iter().copied())?;
        for (index, (program, cores)) in launch.programs.iter().enumerate() {
            if let Some((other, theirs)) = launch.sharing_with(index).next() {
                return Err(other.error(format!(
                    "its cores {theirs:?} overlap those of `{}`, {cores:?}; give each program of a \
                     launch its own, or load them, since loaded programs can share cores",
                    program.name()
                )));
            }
        }
        (0..launch.programs.len()).try_for_each(|index| launch.lower(index, None))?;
        Ok(launch)
    }

    /// The other programs that have some core of program number `index`.
    pub fn sharing_with(&self, index: usize) -> impl Iterator<Item = &(Program, Range<u32>)> {
        let (cores, all) = (&self.programs[index].1, self.programs.iter().enumerate());
        let others = all.filter_map(move |(other, placed)| (other != index).then_some(placed));
        others.filter(|(_, theirs)| theirs.start < cores.end && cores.start < theirs.end)
    }

    /// For a load: leaves out each program that another stands for, and checks that the rest can
    /// share their cores.
    pub fn share_cores(&mut self) -> Result<()> {
        for (program, cores) in std::mem::take(&mut self.programs) {
            if !self.programs.iter().any(|(kept, _)| kept.stands_for(&program)) {
                self.programs.retain(|(kept, _)| !program.stands_for(kept));
                self.programs.push((program, cores));
            }
        }
        if let Some((program, _)) = self.programs.get(MAX_PROGRAMS) {
            let count = self.programs.len();
            return Err(program.error(format!(
                "the load has {count} programs, and can have {MAX_PROGRAMS}; load them in turns"
            )));
        }
        for (index, (program, cores)) in self.programs.iter().enumerate() {
            if let (Some(_), Some((other, theirs))) =
                (program.routing(), self.sharing_with(index).next())
            {
                return Err(program.error(format!(
                    "its cores {cores:?} overlap those of `{}`, {theirs:?}, and a program with a \
                     dynamic handler cannot share cores; give it its own",
                    other.name()
                )));
            }
            let here = self.programs.iter().filter(|(_, theirs)| theirs.contains(&cores.start));
            let (count, max) = (here.count(), ProgramSpec::MAX_ON_A_CORE);
            if count > max {
                return Err(program.error(format!(
                    "it is one of {count} programs on core {}, and a core holds {max}; spread them \
                     over the grid with `Program::on`, or put several handlers in one program",
                    cores.start
                )));
            }
        }
        Ok(())
    }

    /// Whether the emulator has no time to give for it.
    pub fn is_unmodelled(&self) -> bool {
        self.untimed || self.programs.iter().any(|(program, _)| program.uses_vectors())
    }

    /// Adds the spec of a program. With `runtime_args` the program is for a load, and idle kernels
    /// stand in for those that it leaves out.
    pub fn lower(&mut self, index: usize, runtime_args: Option<RuntimeArgs<'_>>) -> Result<()> {
        let (chip, (program, cores)) = (&self.chip, &self.programs[index]);
        let (built, settings) = (&*program.built, &program.built.settings);
        let description = chip.description();
        if program.uses_vectors() && !description.capabilities.contains(&Capability::Vectors) {
            let what = format!("`{}`, which uses km::Vector; use tile operations", program.name());
            return Err(Error::Unsupported { target: chip.target, what });
        }
        if runtime_args.is_some() {
            check_loadable(program).map_err(|problem| program.error(problem))?;
        }
        program
            .check_placement(runtime_args.is_some())
            .map_err(|problem| program.error(problem))?;
        let all_cores = program.all_cores(cores);
        for (index, tensor) in settings.tensors_under_buffers() {
            if !tensor.belongs_to(chip) {
                let what = format!("what buffer {index} of `{}` lies over", program.name());
                return Err(Error::ForeignTensor { what });
            }
            memory::check_cores(index, tensor, &all_cores)
                .map_err(|problem| program.error(problem))?;
            self.args.push(tensor.into());
        }
        let rank = |core| all_cores.iter().position(|&own| own == core).expect("it is one of them");
        let ranks = Vec::from_iter(cores.clone().map(rank));
        built.check_layouts().map_err(|problem| program.error(problem))?;
        let runtime = chip.runtime()?;
        let (files, mut include_dirs) =
            chip.to_sdk_result(settings.kernels.on_disk(&runtime.cache))?;
        include_dirs.extend(settings.include_dirs.iter().chain([&runtime.include]).cloned());
        let epilogue = built.header.as_ref().map(|header| header.epilogue(&runtime.cache, ""));
        let epilogue = chip.to_sdk_result(epilogue.transpose())?.flatten();
        let broadcasts = (0..).zip(&settings.broadcasts).map(|(id, broadcast)| {
            let args = broadcast.args(id, &built.buffers, description, cores);
            Ok((broadcast, args.map_err(|problem| program.error(problem))?))
        });
        let broadcasts = broadcasts.collect::<Result<Vec<_>>>()?;

        let (max_args, max_compile_args) = (KernelSpec::MAX_ARGS, KernelSpec::MAX_COMPILE_ARGS);
        let mut kernels = Vec::new();
        for (kernel, own) in Kernel::ALL.into_iter().zip(&settings.per_kernel) {
            let what = || format!("the {kernel} kernel of `{}`", program.name());
            let first_args = |core| runtime_args.map_or_else(Vec::new, |args| args(kernel, core));
            let mut args = Vec::new();
            for &core in &ranks {
                let mut words = first_args(core as u32);
                let mut list = own.args.as_ref().map_or_else(Vec::new, |args| args.0(core));
                let words_of = |first| {
                    let all = broadcasts.iter();
                    all.filter(move |(it, _)| (it.mover, it.args_first) == (kernel, first))
                        .flat_map(|(_, args)| args[core].map(Arg::from))
                };
                list.splice(..0, words_of(true));
                list.extend(words_of(false));
                words.extend(args::words(&list, max_args - words.len(), chip, &what)?);
                self.args.extend(list);
                args.push(words);
            }
            if built.routing.is_some() && kernel != Kernel::Compute {
                let mover = runtime.kernel(kernel, &format!("messages_{kernel}.cpp"), args);
                // This is the accessor of the message queues. Their real page size is an argument.
                kernels.push(KernelSpec { compile_args: vec![ACCESSOR_IN_DRAM, 64], ..mover });
                continue;
            }
            let Some(source) = files.get(&kernel) else {
                let idle = format!("idle_{kernel}.cpp");
                kernels.extend(runtime_args.map(|_| runtime.kernel(kernel, &idle, args)));
                continue;
            };
            let mut compile_args = own.compile_args.clone();
            let limits = (first_args(0).len(), max_args);
            let named = own.names.lower((&mut args, &mut compile_args), limits, chip, &what)?;
            self.args.extend(own.names.common());
            let mut defines = settings.defines.clone();
            defines.extend(own.defines.clone());
            let what = || format!("the compile of {}", what());
            kernels.push(KernelSpec {
                epilogue: epilogue.clone(),
                include_dirs: include_dirs.clone(),
                defines: defines.into_iter().chain(named).collect(),
                compile_args: args::words(&compile_args, max_compile_args, chip, &what)?,
                args,
                noc: settings.noc_of(kernel),
                optimization: own.optimization,
                ..KernelSpec::new(kernel, source.clone(), runtime.compile_timeout)
            });
        }
        self.specs.push(ProgramSpec {
            name: program.name().into(),
            cores: cores.clone(),
            kernels,
            buffers: built.buffers.clone(),
            semaphores: settings.semaphores.clone(),
            compute: settings.compute,
        });
        Ok(())
    }

    /// Every value that the user gives to the kernels, any of which may be a tensor's address: the
    /// arguments, the compile arguments, and the numbers in macros.
    pub fn possible_addresses(&self) -> impl Iterator<Item = u32> {
        let constants = self.specs.iter().flat_map(|spec| &spec.kernels).flat_map(|kernel| {
            let defined = kernel.defines.iter().flat_map(|(_, value)| macros::numbers(value));
            kernel.compile_args.iter().copied().chain(defined)
        });
        self.args
            .iter()
            .filter_map(|arg| arg.word(&self.chip, 0, &String::new).ok())
            .chain(constants)
    }

    /// The L1 that the largest set of buffers needs. It fails if that is over `free` bytes.
    pub fn buffer_bytes(&self, free: u64) -> Result<u64> {
        self.specs.iter().try_fold(0, |max, spec| {
            let needed = spec.buffers.iter().map(BufferSpec::footprint).sum();
            let largest = spec.buffers.iter().max_by_key(|buffer| buffer.footprint());
            let Some(largest) = largest.filter(|_| needed > free) else {
                return Ok(max.max(needed));
            };
            let room = free.saturating_sub(needed - largest.footprint());
            let pages_that_fit = (room / u64::from(largest.page_bytes)) as u32;
            let (program, index) = (spec.name.clone(), largest.index);
            Err(Error::BuffersExceedL1 { program, needed, free, index, pages_that_fit })
        })
    }
}

/// The checks that apply to a load, but not to a plain launch.
fn check_loadable(Program { built, .. }: &Program) -> Result<(), String> {
    if built.routing.is_none() {
        built.settings.kernels.check_loadable()?;
    }
    let last = FIRST_RESERVED_BUFFER - 1;
    match built.buffers.iter().map(|buffer| buffer.index).find(|&index| index > last) {
        Some(index) => Err(format!("buffer {index} is kept for the runtime; use 0 to {last}")),
        None => Ok(()),
    }
}
