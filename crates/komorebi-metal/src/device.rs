//! [`Device`] over a [`Chip`].

use std::{sync::Mutex, thread, time::Duration};

use komorebi_device::{
    Allocation, Capability, Description, Device, DeviceError, DramAllocator, Grid, Processor,
    ProgramSpec, Report, Timeout, Until, Waited, has_reached, lock,
};
use tt_metal_sys::LoadError;

use crate::{
    chip::{Chip, Core, Memory},
    dram,
    hardware::Hardware,
    placement::{Placement, panels},
    program::Builder,
};

/// How often, and how far apart, `finish` polls a busy core before it resets the chip. Kernels that
/// were told to stop need a moment, and a reset takes seconds.
const FINISH_POLLS: u32 = 32;
const FINISH_PAUSE: Duration = Duration::from_micros(50);

/// What to open, and how.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The chip's index among those that tt-metal finds, from 0.
    pub chip: u32,
    /// The cores that run programs. The default is every column but the last.
    pub grid: Option<Grid>,
}

/// The version of the tt-metal that this build uses, and its folder.
pub fn installation() -> Option<(&'static str, &'static str)> {
    tt_metal_sys::installation().ok().map(|found| (found.version, found.prefix))
}

/// A Blackhole card, or a simulator of one, opened through tt-metal.
pub struct Metal {
    description: Description,
    placement: Placement,
    toolchain: String,
    dram: DramAllocator,
    state: Mutex<State>,
}

struct State {
    chip: Chip,
    builder: Builder,
    /// The cores of the launch that have not been seen idle.
    busy: Vec<Core>,
}

impl Metal {
    /// Opens a chip, after waiting for any other thread that has one open.
    pub fn open(options: &Options) -> Result<Self, DeviceError> {
        let _span = tracing::debug_span!("tt-metal open").entered();
        let missing = |error: LoadError| DeviceError::Unavailable { reason: error.to_string() };
        let installation = tt_metal_sys::installation().map_err(missing)?;
        let hardware = Hardware::find()?;
        let builder = Builder::new(installation)?;
        let shim = tt_metal_sys::load().map_err(missing)?;
        let mut chip =
            Chip::open(shim, hardware.take()?, &builder.folder.settings(), options.chip)?;
        let info = *chip.info();
        if !info.blackhole {
            let reason = format!(
                "chip {} is not a Blackhole, the only chip that the metal target drives",
                options.chip
            );
            return Err(DeviceError::Unavailable { reason });
        }
        let placement = Placement::new(Grid::new(info.columns, info.rows), options.grid)?;
        let grid = placement.grid;
        let noc_x: Vec<_> = (0..grid.columns)
            .map(|x| chip.noc(Core { x, y: 0 }).map(|noc| noc.x))
            .collect::<Result<_, _>>()?;
        let noc_y = (0..grid.rows)
            .map(|y| chip.noc(Core { x: 0, y }).map(|noc| noc.y))
            .collect::<Result<_, _>>()?;
        let dispatcher = chip.noc(placement.dispatcher)?;
        let dram =
            info.dram_start.next_multiple_of(64)..info.dram_end.min(u32::MAX.into()) / 64 * 64;
        let description = Description {
            processor: Processor::Tensix,
            grid,
            panels: panels(&noc_x),
            noc_x,
            noc_y,
            dispatcher_noc: (dispatcher.x, dispatcher.y),
            l1: info.l1_start..info.l1_end,
            dram_banks: info.dram_banks,
            dram_bytes: (dram.end - dram.start) * u64::from(info.dram_banks),
            capabilities: match hardware {
                // The simulator's packer ignores the flag that makes it add.
                Hardware::Simulator(_) => vec![Capability::ShortTiles, Capability::ModelledTime],
                Hardware::Cards(_) => vec![Capability::ShortTiles, Capability::PackerAccumulation],
            },
        };
        let toolchain = format!(
            "{} under tt-metal {}",
            builder.folder.compiler.display(),
            installation.version
        );
        let state = Mutex::new(State { chip, builder, busy: Vec::new() });
        let dram = DramAllocator::new(dram, info.dram_banks);
        Ok(Self { description, placement, toolchain, dram, state })
    }
}

impl State {
    fn all_idle(&mut self) -> Result<bool, DeviceError> {
        while let Some(&core) = self.busy.last() {
            if !self.chip.is_idle(core)? {
                return Ok(false);
            }
            self.busy.pop();
        }
        Ok(true)
    }

    fn finish(&mut self) -> Result<(), DeviceError> {
        for _ in 0..FINISH_POLLS {
            if self.all_idle()? {
                return Ok(());
            }
            thread::sleep(FINISH_PAUSE);
        }
        tracing::debug!("resetting the device, since a kernel has not returned");
        self.busy.clear();
        Ok(self.chip.reset()?)
    }
}

impl Device for Metal {
    fn describe(&self) -> &Description {
        &self.description
    }

    fn toolchain(&self) -> Result<String, DeviceError> {
        Ok(self.toolchain.clone())
    }

    fn allocate(&self, pages: u32, page_bytes: u32) -> Result<Allocation, DeviceError> {
        self.dram.allocate(pages, page_bytes)
    }

    fn free(&self, allocation: &Allocation) {
        self.dram.free(allocation);
    }

    fn write_dram(&self, to: &Allocation, first: u32, bytes: &[u8]) -> Result<(), DeviceError> {
        dram::write(&mut lock(&self.state).chip, to, first, bytes)
    }

    fn read_dram(&self, from: &Allocation, first: u32, out: &mut [u8]) -> Result<(), DeviceError> {
        dram::read(&mut lock(&self.state).chip, from, first, out)
    }

    fn write_l1(&self, core: u32, address: u32, bytes: &[u8]) -> Result<(), DeviceError> {
        let memory = Memory::L1(self.placement.core(core)?);
        lock(&self.state).chip.write(memory, address.into(), bytes)
    }

    fn read_l1(&self, core: u32, address: u32, out: &mut [u8]) -> Result<(), DeviceError> {
        let memory = Memory::L1(self.placement.core(core)?);
        lock(&self.state).chip.read(memory, address.into(), out)
    }

    fn compile(&self, programs: &[ProgramSpec]) -> Result<(), DeviceError> {
        let State { chip, builder, .. } = &mut *lock(&self.state);
        builder.compile(chip, &self.placement, programs)
    }

    fn launch(&self, programs: &[ProgramSpec]) -> Result<(), DeviceError> {
        let state = &mut *lock(&self.state);
        state.finish()?;
        state.builder.compile(&mut state.chip, &self.placement, programs)?;
        let used = programs.iter().filter(|program| !program.kernels.is_empty());
        let cores = used.flat_map(|program| program.cores.clone());
        state.busy = cores.map(|core| self.placement.core(core)).collect::<Result<_, _>>()?;
        Ok(state.chip.launch()?)
    }

    fn wait(&self, until: Until, timeout: Timeout) -> Result<Waited, DeviceError> {
        timeout.poll(|| match until {
            Until::Returned => lock(&self.state).all_idle(),
            Until::Word { core, address, reaches } => {
                let mut word = [0; 4];
                self.read_l1(core, address, &mut word)?;
                Ok(has_reached(u32::from_le_bytes(word), reaches))
            }
        })
    }

    fn finish(&self) -> Result<(), DeviceError> {
        lock(&self.state).finish()
    }

    fn take_warnings(&self) -> Vec<Report> {
        std::mem::take(&mut lock(&self.state).builder.warnings)
    }
}
