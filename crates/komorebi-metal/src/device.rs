//! [`Device`] over a [`Chip`].

use std::{
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use komorebi_device::{
    Allocation, Arena, Capability, CoreGroup, Description, Device, DeviceError, Grid, Limit,
    Report, Space, Until, Waited,
};
use tt_metal_sys::LoadError;

use crate::{
    chip::{Chip, Core, Memory},
    dram,
    hardware::Hardware,
    lock,
    placement::{Placement, panels},
    program::Builder,
};

/// A wait polls without pause for this long, which covers a short command on a card.
const SPIN: Duration = Duration::from_micros(200);
const NAP: Duration = Duration::from_micros(50);

/// How many more times `finish` looks at a core that is still busy before it resets the chip.
/// Kernels that were told to stop need a moment, and a reset takes seconds.
const LAST_LOOKS: u32 = 32;

/// What to open, and how.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The chip's index among those that tt-metal finds, from 0.
    pub chip: u32,
    /// The workers' rectangle. The default is every column but the last.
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
    /// Addresses within a bank. An allocation takes the same ones in every bank.
    dram: Mutex<Arena>,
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
        Ok(Self { description, placement, toolchain, dram: Mutex::new(Arena::new(dram)), state })
    }

    fn holds(&self, until: Until) -> Result<bool, DeviceError> {
        match until {
            Until::Returned => lock(&self.state).all_idle(),
            Until::Word { core, address, reaches } => {
                let mut word = [0; 4];
                self.read_l1(core, address, &mut word)?;
                Ok(u32::from_le_bytes(word).wrapping_sub(reaches).cast_signed() >= 0)
            }
        }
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
        for _ in 0..LAST_LOOKS {
            if self.all_idle()? {
                return Ok(());
            }
            thread::sleep(NAP);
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
        let mut allocation = Allocation { space: Space::Dram, address: 0, pages, page_bytes };
        let banks = u64::from(self.description.dram_banks);
        let each = (u64::from(pages).div_ceil(banks) * allocation.stride()).max(64);
        let mut arena = lock(&self.dram);
        let address = arena.take_low(each).ok_or_else(|| DeviceError::OutOfDram {
            needed: each.saturating_mul(banks),
            largest: arena.largest_free() * banks,
        })?;
        allocation.address = address as u32;
        Ok(allocation)
    }

    fn free(&self, allocation: &Allocation) {
        lock(&self.dram).give_back(allocation.address.into());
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

    fn compile(&self, groups: &[CoreGroup]) -> Result<(), DeviceError> {
        let State { chip, builder, .. } = &mut *lock(&self.state);
        builder.compile(chip, &self.placement, groups)
    }

    fn launch(&self, groups: &[CoreGroup]) -> Result<(), DeviceError> {
        let state = &mut *lock(&self.state);
        state.finish()?;
        state.builder.compile(&mut state.chip, &self.placement, groups)?;
        let used = groups.iter().filter(|group| !group.kernels.is_empty());
        let cores = used.flat_map(|group| group.cores.clone());
        state.busy = cores.map(|core| self.placement.core(core)).collect::<Result<_, _>>()?;
        Ok(state.chip.launch()?)
    }

    fn wait(&self, until: Until, limit: Limit) -> Result<Waited, DeviceError> {
        let started = Instant::now();
        while !self.holds(until)? {
            match started.elapsed() {
                waited if waited >= limit.wall => return Ok(Waited::TimedOut),
                waited if waited < SPIN => thread::yield_now(),
                _ => thread::sleep(NAP),
            }
        }
        Ok(Waited::Done)
    }

    fn finish(&self) -> Result<(), DeviceError> {
        lock(&self.state).finish()
    }

    fn take_warnings(&self) -> Vec<Report> {
        std::mem::take(&mut lock(&self.state).builder.warnings)
    }
}
