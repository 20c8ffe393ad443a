//! Safe calls into tt-metal. This is the crate's only unsafe code.
//!
//! tt-metal checks no address and is not thread-safe. So every core, address and size is checked
//! here first, and every call borrows the process's only [`Chip`] mutably: a chip holds the
//! [`ChipLock`], of which there is one at a time.

#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, OsStr, OsString},
    ops::Range,
    os::unix::ffi::OsStrExt,
    path::Path,
    ptr,
};

use komorebi_device::{ChipLock, DeviceError};
use tt_metal_sys::{self as sys, Shim};
pub(crate) use tt_metal_sys::{ttm_core as Core, ttm_device_info as Info, ttm_launch as Launch};

use crate::arguments::Arguments;

/// The most that one call moves. Each call copies its data, and a simulator's messages are limited.
const CHUNK_BYTES: usize = 256 << 10;

/// The message of a tt-metal exception.
#[derive(Debug)]
pub(crate) struct Failure(pub String);

impl From<Failure> for DeviceError {
    fn from(Failure(message): Failure) -> Self {
        Self::Lost { reason: format!("tt-metal failed: {}", message.trim_end()) }
    }
}

fn check(shim: &Shim, status: sys::ttm_status) -> Result<(), Failure> {
    if status == sys::TTM_OK {
        return Ok(());
    }
    // SAFETY: the string is valid until this thread's next call, and is copied before then.
    Err(Failure(unsafe { CStr::from_ptr(shim.ttm_last_error()) }.to_string_lossy().into_owned()))
}

fn c_string(text: impl AsRef<OsStr>) -> Result<CString, Failure> {
    CString::new(text.as_ref().as_bytes()).map_err(|error| Failure(error.to_string()))
}

/// A place that the host can read and write.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Memory {
    L1(Core),
    /// All of an idle core's L1 that can hold programs: tt-metal's room for one, and the free part.
    Images(Core),
    Dram {
        bank: u32,
    },
}

/// Refuses what is not whole words in the part of a memory that tt-metal leaves free.
fn check_access(
    info: &Info,
    memory: Memory,
    address: u64,
    bytes: usize,
) -> Result<(), DeviceError> {
    let (exists, free): (_, Range<u64>) = match memory {
        Memory::L1(core) => (has_core(info, core), info.l1_start.into()..info.l1_end.into()),
        Memory::Images(core) => (has_core(info, core), info.image_start.into()..info.l1_end.into()),
        Memory::Dram { bank } => (bank < info.dram_banks, info.dram_start..info.dram_end),
    };
    let end = address.saturating_add(bytes as u64);
    if exists && address.is_multiple_of(4) && free.start <= address && end <= free.end {
        return Ok(());
    }
    let name = match memory {
        Memory::L1(Core { x, y }) | Memory::Images(Core { x, y }) => {
            format!("the L1 of core ({x}, {y})")
        }
        Memory::Dram { bank } => format!("DRAM bank {bank}"),
    };
    let what = format!(
        "an access to {bytes} bytes at {address:#x} of {name}, which is not an aligned part of what \
         this device has free ({:#x} to {:#x})",
        free.start, free.end
    );
    Err(DeviceError::Unsupported { what })
}

fn has_core(info: &Info, core: Core) -> bool {
    core.x < info.columns && core.y < info.rows
}

/// The open device, and the one program that is being built for it or that it runs.
pub(crate) struct Chip {
    shim: &'static Shim,
    index: u32,
    /// Null after a failed reset.
    device: *mut sys::ttm_device,
    /// Null if there is none.
    program: *mut sys::ttm_program,
    info: Info,
    _lock: ChipLock,
}

// SAFETY: the shim's calls may come from any thread, and `&mut self` keeps them from overlapping.
unsafe impl Send for Chip {}

impl Chip {
    /// Opens chip `index`, with `settings` in the environment until it is dropped.
    pub fn open(
        shim: &'static Shim,
        lock: ChipLock,
        settings: &[(&str, OsString)],
        index: u32,
    ) -> Result<Self, DeviceError> {
        let (device, program, info) = (ptr::null_mut(), ptr::null_mut(), Info::default());
        let mut chip = Self { shim, index, device, program, info, _lock: lock };
        let unavailable = |reason| DeviceError::Unavailable { reason };
        let failed = |Failure(message)| {
            unavailable(format!("tt-metal cannot open the device: {}", message.trim_end()))
        };
        let count = chip.start(settings).map_err(failed)?;
        if index >= count {
            return Err(unavailable(format!(
                "there is no chip {index}: tt-metal finds {count}, and numbers them from 0"
            )));
        }
        chip.reset().map_err(failed)?;
        Ok(chip)
    }

    /// Starts tt-metal, and counts the chips.
    fn start(&mut self, settings: &[(&str, OsString)]) -> Result<u32, Failure> {
        let entry = |(name, value): &(&str, OsString)| {
            c_string([OsStr::new(name), value].join(OsStr::new("=")))
        };
        let entries = settings.iter().map(entry).collect::<Result<Vec<_>, _>>()?;
        let pointers: Vec<_> = entries.iter().map(|entry| entry.as_ptr()).collect();
        // SAFETY: the strings outlive the call, which copies them. Holding the lock means that
        // tt-metal is stopped.
        check(self.shim, unsafe { self.shim.ttm_start(pointers.as_ptr(), pointers.len()) })?;
        let mut count = 0;
        // SAFETY: tt-metal is started, and the pointer is to a local.
        check(self.shim, unsafe { self.shim.ttm_chip_count(&mut count) })?;
        Ok(count)
    }

    pub fn info(&self) -> &Info {
        &self.info
    }

    /// Stops every core and loads the firmware again. DRAM and free L1 keep their content.
    pub fn reset(&mut self) -> Result<(), Failure> {
        self.close()?;
        // SAFETY: both pointers are to live fields, and holding the lock means that nothing in this
        // process has the device open.
        check(self.shim, unsafe {
            self.shim.ttm_device_open(self.index, &mut self.device, &mut self.info)
        })
    }

    fn close(&mut self) -> Result<(), Failure> {
        self.drop_program();
        match std::mem::take(&mut self.device) {
            device if device.is_null() => Ok(()),
            // SAFETY: the device is open, has no program left, and is forgotten here.
            device => check(self.shim, unsafe { self.shim.ttm_device_close(device) }),
        }
    }

    fn device(&mut self) -> Result<*mut sys::ttm_device, Failure> {
        let closed = || Failure("the device did not open again; open a new session".to_owned());
        Some(self.device).filter(|device| !device.is_null()).ok_or_else(closed)
    }

    fn check_cores(&self, cores: &[Core]) -> Result<(), Failure> {
        match cores.iter().find(|&&core| !has_core(&self.info, core)) {
            Some(Core { x, y }) => Err(Failure(format!("there is no core ({x}, {y})"))),
            None => Ok(()),
        }
    }

    pub fn noc(&mut self, core: Core) -> Result<Core, Failure> {
        self.check_cores(&[core])?;
        let mut noc = Core::default();
        // SAFETY: the device is open and has the core.
        check(self.shim, unsafe { self.shim.ttm_noc_coordinates(self.device()?, core, &mut noc) })?;
        Ok(noc)
    }

    pub fn is_idle(&mut self, core: Core) -> Result<bool, Failure> {
        self.check_cores(&[core])?;
        let mut idle = false;
        // SAFETY: the device is open and has the core.
        check(self.shim, unsafe { self.shim.ttm_core_is_idle(self.device()?, core, &mut idle) })?;
        Ok(idle)
    }

    pub fn read_launch(&mut self, core: Core) -> Result<Launch, Failure> {
        self.check_cores(&[core])?;
        let mut launch = Launch::default();
        // SAFETY: the device is open and has the core, and the pointer is to a local.
        check(self.shim, unsafe {
            self.shim.ttm_core_read_launch(self.device()?, core, &mut launch)
        })?;
        Ok(launch)
    }

    /// Starts an idle core in the image that `launch` points at.
    pub fn start_core(&mut self, core: Core, launch: &Launch) -> Result<(), Failure> {
        self.check_cores(&[core])?;
        // SAFETY: the device is open and has the core, and the call copies the message.
        check(self.shim, unsafe { self.shim.ttm_core_start(self.device()?, core, launch) })
    }

    pub fn write(&mut self, memory: Memory, address: u64, bytes: &[u8]) -> Result<(), DeviceError> {
        check_access(&self.info, memory, address, bytes.len().next_multiple_of(4))?;
        let (whole, rest) = bytes.split_at(bytes.len() / 4 * 4);
        let device = self.device()?;
        for (at, chunk) in (address..).step_by(CHUNK_BYTES).zip(whole.chunks(CHUNK_BYTES)) {
            let (at, from, words) = (at as u32, chunk.as_ptr().cast(), chunk.len() / 4);
            // SAFETY: the device is open, the range was checked, and `chunk` holds `words` words.
            check(self.shim, unsafe {
                match memory {
                    Memory::L1(core) | Memory::Images(core) => {
                        self.shim.ttm_l1_write(device, core, at, from, words)
                    }
                    Memory::Dram { bank } => {
                        self.shim.ttm_dram_write(device, bank, at, from, words)
                    }
                }
            })?;
        }
        if !rest.is_empty() {
            let (at, mut word) = (address + whole.len() as u64, [0; 4]);
            self.read(memory, at, &mut word)?;
            word[..rest.len()].copy_from_slice(rest);
            self.write(memory, at, &word)?;
        }
        Ok(())
    }

    pub fn read(
        &mut self,
        memory: Memory,
        address: u64,
        out: &mut [u8],
    ) -> Result<(), DeviceError> {
        check_access(&self.info, memory, address, out.len().next_multiple_of(4))?;
        let (whole, rest) = out.split_at_mut(out.len() / 4 * 4);
        let device = self.device()?;
        for (at, chunk) in (address..).step_by(CHUNK_BYTES).zip(whole.chunks_mut(CHUNK_BYTES)) {
            let (at, to, words) = (at as u32, chunk.as_mut_ptr().cast(), chunk.len() / 4);
            // SAFETY: the device is open, the range was checked, and `chunk` holds `words` words.
            check(self.shim, unsafe {
                match memory {
                    Memory::L1(core) | Memory::Images(core) => {
                        self.shim.ttm_l1_read(device, core, at, to, words)
                    }
                    Memory::Dram { bank } => self.shim.ttm_dram_read(device, bank, at, to, words),
                }
            })?;
        }
        if !rest.is_empty() {
            let mut word = [0; 4];
            self.read(memory, address + whole.len() as u64, &mut word)?;
            rest.copy_from_slice(&word[..rest.len()]);
        }
        Ok(())
    }

    /// Starts an empty program in place of the last. Kernels that are running go on.
    pub fn new_program(&mut self) -> Result<(), Failure> {
        self.device()?;
        self.drop_program();
        // SAFETY: the pointer is to a live field.
        check(self.shim, unsafe { self.shim.ttm_program_create(&mut self.program) })
    }

    fn program(&self) -> Result<*mut sys::ttm_program, Failure> {
        Some(self.program)
            .filter(|p| !p.is_null())
            .ok_or_else(|| Failure("there is no program".into()))
    }

    /// `settings` gives all but the path and the arguments.
    pub fn add_kernel(
        &mut self,
        cores: &[Core],
        path: &Path,
        arguments: &Arguments,
        settings: sys::ttm_kernel,
    ) -> Result<u32, Failure> {
        self.check_cores(cores)?;
        let path = c_string(path)?;
        let Arguments { common, compile, named_compile, .. } = arguments;
        let names =
            named_compile.iter().map(|(name, _)| c_string(name)).collect::<Result<Vec<_>, _>>()?;
        let named: Vec<_> = (names.iter().zip(named_compile))
            .map(|(name, &(_, value))| sys::ttm_named_arg { name: name.as_ptr(), value })
            .collect();
        let kernel = sys::ttm_kernel {
            path: path.as_ptr(),
            compile_args: compile.as_ptr(),
            compile_arg_count: compile.len(),
            named_args: named.as_ptr(),
            named_arg_count: named.len(),
            common_args: common.as_ptr(),
            common_arg_count: common.len(),
            ..settings
        };
        let (program, count, mut number) = (self.program()?, cores.len(), 0);
        // SAFETY: the program is live, and each pointer comes from a slice or string that outlives
        // the call, with its length.
        check(self.shim, unsafe {
            self.shim.ttm_program_add_kernel(program, cores.as_ptr(), count, &kernel, &mut number)
        })?;
        Ok(number)
    }

    pub fn add_buffer(&mut self, cores: &[Core], buffer: &sys::ttm_buffer) -> Result<(), Failure> {
        self.check_cores(cores)?;
        let program = self.program()?;
        // SAFETY: the device and the program are live, and the slice comes with its length.
        check(self.shim, unsafe {
            self.shim.ttm_program_add_buffer(
                self.device()?,
                program,
                cores.as_ptr(),
                cores.len(),
                buffer,
            )
        })
    }

    pub fn add_semaphore(&mut self, cores: &[Core], value: u32) -> Result<u32, Failure> {
        self.check_cores(cores)?;
        let (program, count, mut id) = (self.program()?, cores.len(), 0);
        // SAFETY: the program is live, and the slice comes with its length.
        check(self.shim, unsafe {
            self.shim.ttm_program_add_semaphore(program, cores.as_ptr(), count, value, &mut id)
        })?;
        Ok(id)
    }

    /// `kernel` is a number from [`Self::add_kernel`], and `core` one of its cores.
    pub fn set_args(&mut self, kernel: u32, core: Core, args: &[u32]) -> Result<(), Failure> {
        self.check_cores(&[core])?;
        let program = self.program()?;
        // SAFETY: the program is live, and the slice comes with its length.
        check(self.shim, unsafe {
            self.shim.ttm_program_set_args(program, kernel, core, args.as_ptr(), args.len())
        })
    }

    pub fn compile(&mut self) -> Result<(), Failure> {
        // SAFETY: the device and the program are live.
        check(self.shim, unsafe { self.shim.ttm_program_compile(self.device()?, self.program()?) })
    }

    /// Writes the compiled program to its cores, which must be idle, and does not start it.
    pub fn stage(&mut self) -> Result<(), Failure> {
        // SAFETY: the device and the program are live.
        check(self.shim, unsafe { self.shim.ttm_program_stage(self.device()?, self.program()?) })
    }

    pub fn launch(&mut self) -> Result<(), Failure> {
        // SAFETY: the device and the program are live.
        check(self.shim, unsafe { self.shim.ttm_program_launch(self.device()?, self.program()?) })
    }

    fn drop_program(&mut self) {
        // SAFETY: the program is live or null, and is forgotten here.
        unsafe { self.shim.ttm_program_destroy(std::mem::take(&mut self.program)) }
    }
}

impl Drop for Chip {
    fn drop(&mut self) {
        let closed = self.close();
        // SAFETY: the device is closed, and the lock is still held.
        let stopped = check(self.shim, unsafe { self.shim.ttm_stop() });
        if let Err(Failure(message)) = closed.and(stopped) {
            tracing::warn!(message, "tt-metal failed to close the device");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_aligned_accesses_inside_free_memory_reach_tt_metal() {
        let info = Info {
            blackhole: true,
            columns: 13,
            rows: 10,
            image_start: 0x8000,
            l1_start: 0x1_8000,
            l1_end: 0x18_0000,
            dram_banks: 8,
            dram_start: 64,
            dram_end: 0xFF00_0000,
        };
        let l1 = |x, y| Memory::L1(Core { x, y });
        for (memory, address, bytes, allowed) in [
            (l1(12, 9), 0x1_8000, 0x16_8000, true),
            (l1(13, 0), 0x1_8000, 4, false),
            (l1(0, 10), 0x1_8000, 4, false),
            (l1(0, 0), 0x1_7FFC, 4, false),
            (l1(0, 0), 0x1_8002, 4, false),
            (l1(0, 0), 0x17_FFFC, 8, false),
            (l1(0, 0), u64::MAX - 3, 8, false),
            (Memory::Images(Core::default()), 0x8000, 0x17_8000, true),
            (Memory::Images(Core::default()), 0x7FFC, 4, false),
            (Memory::Dram { bank: 7 }, 0xFEFF_FFFC, 4, true),
            (Memory::Dram { bank: 8 }, 64, 4, false),
            (Memory::Dram { bank: 0 }, 0, 4, false),
            (Memory::Dram { bank: 0 }, 0xFEFF_FFFC, 8, false),
        ] {
            let answer = check_access(&info, memory, address, bytes);
            assert_eq!(answer.is_ok(), allowed, "{memory:?} {address:#x} {bytes}");
        }
    }
}
