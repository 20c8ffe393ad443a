//! [`Device`] over a GPU.

use std::{
    env, fs,
    sync::{Arc, Mutex},
};

use bytemuck::Zeroable;
use komorebi_device::{
    Allocation, ChipLock, Description, Device, DeviceError, Grid, ProgramSpec, Report, Timeout,
    Until, Waited, has_reached, lock,
};

use crate::{
    abi,
    compiler::{Architecture, Compiler},
    driver::{Context, Gpu, Pinned},
    layout::{self, Layout, MAX_DRAM},
    link::Resident,
};

const STAGING_BYTES: usize = 8 << 20;

/// What to open, and how.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The GPU's index among those that CUDA shows, from 0.
    pub chip: u32,
    /// The default is the largest rectangle of SMs that leaves one for the dispatcher.
    pub grid: Option<Grid>,
}

/// An open GPU.
pub struct Cuda {
    layout: Layout,
    compiler: Compiler,
    name: String,
    /// The addresses that every core is given.
    common: abi::Core,
    /// How many bytes from `common.board` are cleared before each launch.
    mail_bytes: u64,
    /// The address at which each core's shared memory is saved between launches.
    homes: u64,
    /// Locked before `staging`.
    resident: Mutex<Option<Resident>>,
    staging: Mutex<Pinned>,
    link: Arc<Pinned>,
    context: Arc<Context>,
    _lock: ChipLock,
}

impl Cuda {
    /// Opens a GPU, after waiting for any other session that has it. Two resident kernels would be
    /// time-sliced, and each would see its waits time out.
    pub fn open(options: &Options) -> Result<Self, DeviceError> {
        let _span = tracing::debug_span!("cuda open").entered();
        let gpu = Gpu::find(options.chip)?;
        let compiler = Compiler::new(Architecture(gpu.architecture).or_chosen(&gpu.name)?)?;
        let grid = layout::grid(gpu.sms, options.grid)?;
        let blocks = u64::from(grid.cores() + 1);
        let folder = env::temp_dir().join(format!("komorebi-gpu-{:032x}", gpu.uuid));
        fs::create_dir_all(&folder).map_err(DeviceError::io(format!("lock {}", gpu.name)))?;
        let chip_lock = ChipLock::take(format!("GPU {}", options.chip))?.and_file(&folder)?;

        let context = Context::new(&gpu)?;
        let link = Arc::new(Pinned::new(&context, size_of::<abi::Link>())?);
        let staging = Mutex::new(Pinned::new(&context, STAGING_BYTES)?);
        let home_bytes = blocks * u64::from(gpu.shared_bytes);
        let homes = context.allocate(home_bytes)?;
        context.clear(homes, home_bytes)?;
        // The host and each mover send parcels.
        let parcel_bytes = (1 + 2 * blocks) * abi::SLOTS * size_of::<abi::Parcel>() as u64;
        let mail_bytes = abi::BOARD_BYTES + blocks * abi::INBOX_BYTES + parcel_bytes;
        let board = context.allocate(mail_bytes)?;
        let held = context.allocate(blocks * abi::HELD_BYTES)?;
        let dram_bytes = (context.free_bytes()? / 4 * 3 / 64 * 64).min(MAX_DRAM);
        let common = abi::Core {
            dram: context.allocate(dram_bytes)?,
            dram_bytes,
            board,
            inboxes: board + abi::BOARD_BYTES,
            parcels: board + mail_bytes - parcel_bytes,
            link: link.address,
            held,
            ..abi::Core::zeroed()
        };
        Ok(Self {
            layout: Layout::new(compiler.architecture.0, grid, gpu.shared_bytes, dram_bytes),
            compiler,
            name: gpu.name,
            common,
            mail_bytes,
            homes,
            resident: Mutex::new(None),
            staging,
            link,
            context,
            _lock: chip_lock,
        })
    }

    fn home(&self, core: u32, address: u32) -> u64 {
        self.homes + u64::from(core) * u64::from(self.describe().l1.end) + u64::from(address)
    }

    /// Copies pages to the GPU's memory, where they are `stride` apart.
    fn send(&self, to: u64, bytes: &[u8], page: usize, stride: usize) -> Result<(), DeviceError> {
        let mut staging = lock(&self.staging);
        for (offset, range) in batches(bytes.len(), page, stride) {
            let part = &bytes[range];
            staging.send(to + offset, spread(part.len(), page, stride), |room| {
                for (to, from) in room.chunks_mut(stride).zip(part.chunks(page)) {
                    to[..from.len()].copy_from_slice(from);
                    to[from.len()..].fill(0);
                }
            })?;
        }
        Ok(())
    }

    fn fetch(
        &self,
        from: u64,
        out: &mut [u8],
        page: usize,
        stride: usize,
    ) -> Result<(), DeviceError> {
        let mut staging = lock(&self.staging);
        for (offset, range) in batches(out.len(), page, stride) {
            let found = staging.fetch(from + offset, spread(range.len(), page, stride))?;
            for (to, from) in out[range].chunks_mut(page).zip(found.chunks(stride)) {
                to.copy_from_slice(&from[..to.len()]);
            }
        }
        Ok(())
    }

    fn page(&self, allocation: &Allocation, page: u32) -> u64 {
        self.common.dram + u64::from(allocation.address) + u64::from(page) * allocation.stride()
    }

    fn holds(&self, until: Until) -> Result<bool, DeviceError> {
        let returned = lock(&self.resident).as_ref().map_or(Ok(true), |resident| {
            resident.check_kernels().map(|()| resident.has_returned())
        })?;
        let Until::Word { core, address, reaches } = until else { return Ok(returned) };
        let mut word = [0; 4];
        self.read_l1(core, address, &mut word)?;
        Ok(has_reached(u32::from_le_bytes(word), reaches))
    }
}

/// The bytes that `bytes` bytes of pages span, from the first's start to the last's end.
fn spread(bytes: usize, page: usize, stride: usize) -> usize {
    (bytes - 1) / page * stride + (bytes - 1) % page + 1
}

/// Cuts `bytes` bytes of pages into parts that fit the staging memory when spread: for each, its
/// offset on the GPU and its bytes. A part has whole pages, or a piece of one.
fn batches(
    bytes: usize,
    page: usize,
    stride: usize,
) -> impl Iterator<Item = (u64, std::ops::Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let start = Some(done).filter(|&done| done < bytes)?;
        let most = match STAGING_BYTES / stride {
            0 => STAGING_BYTES.min(page - start % page),
            pages => pages * page,
        };
        done = bytes.min(start + most);
        Some(((start / page * stride + start % page) as u64, start..done))
    })
}

fn end(resident: &mut Option<Resident>) -> Result<(), DeviceError> {
    // If the kernel does not exit, `resident` is kept, so that no later call waits for an idle GPU.
    resident.as_ref().map_or(Ok(()), Resident::dismiss)?;
    resident.take().map_or(Ok(()), Resident::unload)
}

impl Device for Cuda {
    fn describe(&self) -> &Description {
        &self.layout.description
    }

    fn toolchain(&self) -> Result<String, DeviceError> {
        Ok(format!("{} on {}", self.compiler.name(), self.name))
    }

    fn allocate(&self, pages: u32, page_bytes: u32) -> Result<Allocation, DeviceError> {
        self.layout.dram.allocate(pages, page_bytes)
    }

    fn free(&self, allocation: &Allocation) {
        self.layout.dram.free(allocation);
    }

    fn write_dram(&self, to: &Allocation, first: u32, bytes: &[u8]) -> Result<(), DeviceError> {
        self.send(self.page(to, first), bytes, to.page_bytes as usize, to.stride() as usize)
    }

    fn read_dram(&self, from: &Allocation, first: u32, out: &mut [u8]) -> Result<(), DeviceError> {
        self.fetch(self.page(from, first), out, from.page_bytes as usize, from.stride() as usize)
    }

    fn write_l1(&self, core: u32, address: u32, bytes: &[u8]) -> Result<(), DeviceError> {
        match &mut *lock(&self.resident) {
            Some(resident) => resident.write(core, address, bytes),
            None => self.send(self.home(core, address), bytes, STAGING_BYTES, STAGING_BYTES),
        }
    }

    fn read_l1(&self, core: u32, address: u32, out: &mut [u8]) -> Result<(), DeviceError> {
        match &mut *lock(&self.resident) {
            Some(resident) => resident.read(core, address, out),
            None => self.fetch(self.home(core, address), out, STAGING_BYTES, STAGING_BYTES),
        }
    }

    fn post(&self, core: u32, address: u32, bytes: &[u8]) -> Result<(), DeviceError> {
        if let Some(resident) = &mut *lock(&self.resident) {
            return resident.post(core, address, bytes);
        }
        self.write_l1(core, address, bytes)
    }

    fn compile(&self, programs: &[ProgramSpec]) -> Result<(), DeviceError> {
        self.compiler.kernels(programs).map(drop)
    }

    fn launch(&self, programs: &[ProgramSpec]) -> Result<(), DeviceError> {
        let linked = self.compiler.link(programs)?;
        let cores = self.layout.cores(self.common, programs, &linked.numbers);
        let resident = &mut *lock(&self.resident);
        end(resident)?;
        for (number, core) in (0..).zip(&cores) {
            let (home, bytes) = (self.home(number, 0), bytemuck::bytes_of(core));
            self.send(home, bytes, STAGING_BYTES, STAGING_BYTES)?;
        }
        self.context.clear(self.common.board, self.mail_bytes)?;
        let (module, idle) = (self.context.load(&linked.ptx)?, cores[0].all_kernels == 0);
        *resident = Some(Resident::start(&self.context, &self.link, module, idle, |module| {
            self.context.launch(module, self.layout.blocks(), self.homes, self.describe().l1.end)
        })?);
        Ok(())
    }

    fn wait(&self, until: Until, timeout: Timeout) -> Result<Waited, DeviceError> {
        let check_firmware =
            || lock(&self.resident).as_ref().map_or(Ok(()), Resident::check_firmware);
        timeout.poll(|| Ok(self.holds(until)? || check_firmware().map(|()| false)?))
    }

    fn take_warnings(&self) -> Vec<Report> {
        self.compiler.take_warnings()
    }

    fn finish(&self) -> Result<(), DeviceError> {
        end(&mut lock(&self.resident))
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            tracing::debug!(%error, "the launch did not end cleanly");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_fit_the_staging_memory_and_put_every_byte_in_its_page() {
        let pages_of =
            [1, 100, 2048, 70_001, STAGING_BYTES - 1, STAGING_BYTES, 2 * STAGING_BYTES + 5];
        for page in pages_of {
            let stride = page.next_multiple_of(64);
            let (bytes, mut done) = ((3 * STAGING_BYTES).div_ceil(stride) * page, 0);
            for (offset, range) in batches(bytes, page, stride) {
                let (length, last) = (spread(range.len(), page, stride), range.end - 1);
                assert!(range.start == done && length <= STAGING_BYTES, "{page}: {range:?}");
                assert_eq!(offset as usize + length - 1, last / page * stride + last % page);
                done = range.end;
            }
            assert_eq!(done, bytes);
        }
    }
}
