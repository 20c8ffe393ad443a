//! [`Device`] over a GPU.

use std::{
    env, fs,
    sync::{Arc, Mutex},
    time::Instant,
};

use bytemuck::Zeroable;
use komorebi_device::{
    Allocation, CoreGroup, Description, Device, DeviceError, Grid, Limit, Report, Turn, Turns,
    Until, Waited,
};

use crate::{
    abi,
    compiler::{Architecture, Compiler},
    driver::{Context, Gpu, Pinned},
    link::{self, Resident},
    machine::{MOST_DRAM, Machine, lock},
};

const STAGING_BYTES: usize = 8 << 20;

/// Two resident kernels would take turns on the GPU, and each would see its waits run out.
static TURNS: Turns = Turns::new("cuda");

/// The first GPU that CUDA shows.
pub struct Cuda {
    machine: Machine,
    compiler: Compiler,
    name: String,
    /// The addresses that every core is given.
    common: abi::Core,
    /// The bytes from `common.board` that each launch finds cleared.
    mail_bytes: u64,
    /// Each core's shared memory, between launches.
    homes: u64,
    /// Taken before `staging`.
    resident: Mutex<Option<Resident>>,
    staging: Mutex<Pinned>,
    link: Arc<Pinned>,
    context: Arc<Context>,
    _turn: Turn,
}

impl Cuda {
    /// Opens the GPU, after waiting for any other session that has it. The workers take `grid`, or
    /// else the largest rectangle of SMs that leaves one for the dispatcher.
    pub fn open(grid: Option<Grid>) -> Result<Self, DeviceError> {
        let _span = tracing::debug_span!("cuda open").entered();
        let gpu = Gpu::find()?;
        let compiler = Compiler::new(Architecture(gpu.architecture).or_chosen(&gpu.name)?)?;
        let blocks = u64::from(Machine::new(gpu.sms, grid, gpu.shared_bytes, 0)?.blocks());
        let turn = TURNS.take(|| {
            let folder = env::temp_dir().join(format!("komorebi-gpu-{:032x}", gpu.uuid));
            fs::create_dir_all(&folder).map_err(DeviceError::io(format!("lock {}", gpu.name)))?;
            Ok((folder, gpu.name.clone()))
        })?;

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
        let dram_bytes = (context.free_bytes()? / 4 * 3 / 64 * 64).min(MOST_DRAM);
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
            machine: Machine::new(gpu.sms, grid, gpu.shared_bytes, dram_bytes)?,
            compiler,
            name: gpu.name,
            common,
            mail_bytes,
            homes,
            resident: Mutex::new(None),
            staging,
            link,
            context,
            _turn: turn,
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
        Ok(u32::from_le_bytes(word).wrapping_sub(reaches).cast_signed() >= 0)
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
    // A kernel that has not left stays on record, so that nothing waits for the GPU to be idle.
    resident.as_ref().map_or(Ok(()), Resident::dismiss)?;
    resident.take().map_or(Ok(()), Resident::unload)
}

impl Device for Cuda {
    fn describe(&self) -> &Description {
        &self.machine.description
    }

    fn toolchain(&self) -> Result<String, DeviceError> {
        Ok(format!("{} on {}", self.compiler.name(), self.name))
    }

    fn cuda_architecture(&self) -> Option<u32> {
        Some(self.compiler.architecture.0)
    }

    fn allocate(&self, pages: u32, page_bytes: u32) -> Result<Allocation, DeviceError> {
        self.machine.allocate(pages, page_bytes)
    }

    fn free(&self, allocation: &Allocation) {
        self.machine.free(allocation);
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

    fn compile(&self, groups: &[CoreGroup]) -> Result<(), DeviceError> {
        self.compiler.kernels(groups).map(drop)
    }

    fn launch(&self, groups: &[CoreGroup]) -> Result<(), DeviceError> {
        let linked = self.compiler.link(groups)?;
        let cores = self.machine.cores(self.common, groups, &linked.numbers)?;
        let resident = &mut *lock(&self.resident);
        end(resident)?;
        for (number, core) in (0..).zip(&cores) {
            self.send(
                self.home(number, 0),
                bytemuck::bytes_of(core),
                STAGING_BYTES,
                STAGING_BYTES,
            )?;
        }
        self.context.clear(self.common.board, self.mail_bytes)?;
        let (module, idle) = (self.context.load(&linked.ptx)?, cores[0].all_kernels == 0);
        *resident = Some(Resident::start(&self.context, &self.link, module, idle, |module| {
            self.context.launch(module, self.machine.blocks(), self.homes, self.describe().l1.end)
        })?);
        Ok(())
    }

    fn wait(&self, until: Until, limit: Limit) -> Result<Waited, DeviceError> {
        let started = Instant::now();
        while !self.holds(until)? {
            lock(&self.resident).as_ref().map_or(Ok(()), Resident::check_firmware)?;
            if started.elapsed() >= limit.wall {
                return Ok(Waited::TimedOut);
            }
            link::pause(started.elapsed());
        }
        Ok(Waited::Done)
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
