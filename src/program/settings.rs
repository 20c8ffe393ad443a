//! A program's settings, and the checks of them that need no session.

use std::{collections::BTreeMap, fmt, path::PathBuf, sync::Arc};

use komorebi_device::{BufferSpec, ComputeSpec, ProgramSpec, cpp::handlers};

use super::{
    Broadcast, Buffer, Dynamic, Kernels, Routing, check_define,
    header::Header,
    kernels::{HANDLERS, existing},
    layouts::changed_layout,
    names::Names,
};
use crate::{
    Arg, CoreSet, Kernel, Optimization, Result, Tensor, base::abi::HANDLER_USER_MAX,
    values::cores::Cores,
};

/// The memory that a buffer uses in place of its own.
#[derive(Clone, Debug)]
pub(super) enum Borrowed {
    Tensor(Tensor),
    Buffer(u32),
}

const _: () = assert!(handlers::MAX_NUMBER == HANDLER_USER_MAX);

/// The first compile argument of an accessor, for a tensor that is interleaved over DRAM.
pub(super) const ACCESSOR_IN_DRAM: u32 = 2;

/// A kernel's arguments on each core.
#[derive(Clone)]
pub(super) struct CoreArgs(pub Arc<dyn Fn(usize) -> Vec<Arg> + Send + Sync>);

impl fmt::Debug for CoreArgs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CoreArgs")
    }
}

/// What differs between a program's kernels.
#[derive(Clone, Debug, Default)]
pub(super) struct PerKernel {
    pub compile_args: Vec<Arg>,
    pub args: Option<CoreArgs>,
    pub optimization: Option<Optimization>,
    pub names: Names,
    pub defines: BTreeMap<String, String>,
}

/// What a `ProgramBuilder` has been given.
#[derive(Clone, Debug, Default)]
pub(super) struct Settings {
    pub name: String,
    /// Programs with the same key are the same but for their cores, so a load needs only one.
    pub key: Option<String>,
    pub cores: Option<Cores>,
    /// In place of `cores`.
    pub placement: Option<CoreSet>,
    pub reader_noc: u8,
    pub per_kernel: [PerKernel; 3],
    pub compute: ComputeSpec,
    pub defines: BTreeMap<String, String>,
    pub semaphores: Vec<u32>,
    pub broadcasts: Vec<Broadcast>,
    pub dynamic: Option<Dynamic>,
    pub kernels: Kernels,
    pub buffers: Vec<Buffer>,
    /// The buffers that have no memory of their own, by index.
    pub borrowed: Vec<(u32, Borrowed)>,
    pub include_dirs: Vec<PathBuf>,
    pub handlers: BTreeMap<String, u32>,
    pub handlers_file: Option<PathBuf>,
    /// The first mistake that a method of the builder noticed.
    pub problem: Option<String>,
}

/// Valid settings, with what was worked out from them.
#[derive(Debug)]
pub(super) struct Built {
    /// Its paths are absolute, and its handlers include the header's.
    pub settings: Settings,
    pub buffers: Vec<BufferSpec>,
    /// The handlers that came from a header.
    pub header: Option<Header>,
    pub routing: Option<Routing>,
}

impl Settings {
    /// The error says what is wrong.
    pub fn check(mut self) -> Result<Built, String> {
        self.problem.clone().map_or(Ok(()), Err)?;
        self.per_kernel.iter().try_for_each(|own| own.names.check())?;
        self.kernels = self.kernels.resolve()?;
        let buffers = self.buffer_specs()?;
        for (place, buffer) in buffers.iter().enumerate() {
            let index = buffer.index;
            if buffers[..place].iter().any(|earlier| earlier.index == index) {
                return Err(format!("it has buffer {index} twice; give each its own index"));
            }
            if buffer.unpack_to_registers && !self.compute.fp32_accumulate {
                return Err(format!(
                    "buffer {index} unpacks to the registers, which needs fp32 accumulation"
                ));
            }
        }
        Broadcast::check_all(&self.broadcasts, &buffers)?;
        let (given, max) = (self.semaphores.len(), ProgramSpec::MAX_SEMAPHORES);
        if given > max {
            return Err(format!("it has {given} semaphores, and a core has {max}"));
        }
        let own_defines = self.per_kernel.iter().flat_map(|own| &own.defines);
        own_defines.chain(&self.defines).try_for_each(check_define)?;
        for folder in &mut self.include_dirs {
            *folder = existing("the include folder", folder, true)?;
        }

        let header = self.read_header()?;
        if let Some((name, number)) =
            self.handlers.iter().find(|&(_, &number)| number > HANDLER_USER_MAX)
        {
            return Err(format!(
                "handler `{name}` is {number}; handlers are numbered from 0 to {HANDLER_USER_MAX}"
            ));
        }
        let declared = header.iter().flat_map(Header::numbered);
        self.handlers.extend(declared.map(|it| (it.name.clone(), it.number)));
        let routing = self.dynamic.as_ref().map(|it| it.check(&self.handlers)).transpose()?;
        if routing.is_some()
            && (self.kernels.has(Kernel::Reader) || self.kernels.has(Kernel::Writer))
        {
            let problem = "it has a dynamic handler, so its reader and writer are the runtime's; \
                           give it only a compute kernel";
            return Err(problem.into());
        }
        Ok(Built { settings: self, buffers, header, routing })
    }

    fn read_header(&self) -> Result<Option<Header>, String> {
        let Self { kernels, include_dirs: folders, .. } = self;
        let Some((path, text)) = kernels.handlers(self.handlers_file.as_deref())? else {
            return Ok(None);
        };
        let name = path.as_ref().map_or(HANDLERS.into(), |path| path.display().to_string());
        let read = |included: &str| kernels.included(included, path.as_deref(), folders);
        let mut handlers = Vec::<handlers::Declared>::new();
        let readings = if text.contains("COMPILE_FOR_") { Kernel::ALL.len() } else { 1 };
        for kernel in Kernel::ALL.into_iter().take(readings) {
            let processor = match kernel {
                Kernel::Reader => ("COMPILE_FOR_BRISC", "1"),
                Kernel::Compute => ("COMPILE_FOR_TRISC", "0"),
                Kernel::Writer => ("COMPILE_FOR_NCRISC", "1"),
            };
            // If the kernels disagree about a number, the compiler says so.
            let own = self.per_kernel.iter().flat_map(|own| &own.defines);
            let defines = self.defines.iter().chain(own).map(|(name, value)| (&**name, &**value));
            let mut seen = handlers::parse(&text, defines.chain([processor]), &read)
                .map_err(|(line, problem)| format!("{name}:{line}: {problem}"))?
                .handlers;
            seen.retain(|new| handlers.iter().all(|known| known.name != new.name));
            handlers.extend(seen);
        }
        let renumbered = self.handlers.keys().cloned().collect();
        Ok(Some(Header { path, name, handlers, renumbered }))
    }
}

impl Built {
    /// Refuses typed arguments whose header has been edited since the host read it.
    pub fn check_layouts(&self) -> Result<(), String> {
        self.settings.kernels.check_layouts()?;
        let on_disk = self.header.as_ref().filter(|header| header.path.is_some());
        let Some(Header { name, handlers, .. }) = on_disk else { return Ok(()) };
        let before = handlers::layouts(handlers);
        if before.is_empty() {
            return Ok(());
        }
        let now = self.settings.read_header()?.map_or_else(Vec::new, |header| header.handlers);
        changed_layout(name, &before, &now).map_or(Ok(()), |change| {
            Err(format!("{change} at `ProgramBuilder::build`; build the program again"))
        })
    }
}
