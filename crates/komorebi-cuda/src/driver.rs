//! The CUDA driver.
//!
//! Many of its calls wait until the GPU is idle, which with a resident kernel is for ever. So all
//! memory is allocated at the start and freed with the context, modules are loaded between
//! launches, and copies go from pinned memory on a stream of their own.

#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, c_void},
    ptr::{self, NonNull},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering},
    },
};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use komorebi_device::DeviceError;

use crate::{abi, calls, fault};

/// The oldest driver version that has every call made here.
const OLDEST_DRIVER: i32 = 12_000;
/// The stack size for kernels whose call depth the compiler cannot work out.
const STACK_BYTES: usize = 4096;

const SUCCESS: u32 = 0;
const INVALID_DEVICE: u32 = 101;
const INVALID_PTX: u32 = 218;
const UNSUPPORTED_PTX_VERSION: u32 = 222;
const NOT_READY: u32 = 600;

type Result<T> = std::result::Result<T, DeviceError>;

fn unavailable<T>(reason: String) -> Result<T> {
    Err(DeviceError::Unavailable { reason })
}

fn described(status: u32) -> String {
    let mut text = ptr::null();
    // SAFETY: the driver is loaded, since it gave the status. On success `text` is a static string.
    unsafe {
        calls::cuGetErrorString(status, &mut text);
        let text = NonNull::new(text.cast_mut()).map(|text| CStr::from_ptr(text.as_ptr()));
        format!("{} (CUDA error {status})", text.unwrap_or(c"unknown").to_string_lossy())
    }
}

/// `action` completes "cannot ...".
fn check(status: u32, action: &str) -> Result<()> {
    match status {
        SUCCESS => Ok(()),
        // The codes of a kernel's illegal accesses, instructions and traps.
        700 | 710 | 714..=719 | 721 => Err(fault::crashed(&described(status))),
        702 => Err(DeviceError::Lost {
            reason: "the display's watchdog ended the run; use a GPU that drives no display".into(),
        }),
        _ => Err(DeviceError::Lost { reason: format!("cannot {action}: {}", described(status)) }),
    }
}

/// The first GPU that CUDA shows. Its existence proves that the driver is loaded.
pub struct Gpu {
    handle: sys::CUdevice,
    pub name: String,
    pub uuid: u128,
    pub architecture: u32,
    pub sms: u32,
    pub shared_bytes: u32,
}

impl Gpu {
    pub fn find() -> Result<Self> {
        // SAFETY: this loads NVIDIA's library.
        if !unsafe { sys::is_culib_present() } {
            return unavailable(
                "there is no NVIDIA driver (libcuda.so.1 cannot be loaded); install one, or use \
                 `kmr check --target cuda`, which only compiles"
                    .to_owned(),
            );
        }
        let (mut version, mut handle) = (0, 0);
        let (mut name, mut uuid) = ([0_u8; 256], sys::CUuuid { bytes: [0; 16] });
        let usable = |status| match status {
            SUCCESS => Ok(()),
            _ => unavailable(format!("the NVIDIA driver has no usable GPU: {}", described(status))),
        };
        // SAFETY: the library is there, and each pointer is to a value of the size that is written.
        unsafe {
            usable(calls::cuInit(0))?;
            usable(calls::cuDriverGetVersion(&mut version))?;
            if version < OLDEST_DRIVER {
                let (major, minor) = (version / 1000, version % 1000 / 10);
                return unavailable(format!(
                    "the NVIDIA driver is for CUDA {major}.{minor}; update it to one for 12.0 or later"
                ));
            }
            match calls::cuDeviceGet(&mut handle, 0) {
                INVALID_DEVICE => unavailable("CUDA shows no GPU; see CUDA_VISIBLE_DEVICES".into()),
                status => usable(status),
            }?;
            let room = name.len() as i32 - 1;
            usable(calls::cuDeviceGetName(name.as_mut_ptr().cast(), room, handle))?;
            usable(calls::cuDeviceGetUuid_v2(&mut uuid, handle))?;
        }
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: as above.
            usable(unsafe { calls::cuDeviceGetAttribute(&mut value, which, handle) })?;
            Ok::<_, DeviceError>(value as u32)
        };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        Ok(Self {
            handle,
            name: name.to_string_lossy().into_owned(),
            uuid: bytemuck::cast(uuid.bytes),
            architecture: 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            sms: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes: attribute(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )?,
        })
    }
}

/// A context of our own, so that other CUDA work of the process does not wait for our kernel.
pub struct Context {
    handle: sys::CUcontext,
    kernels: sys::CUstream,
    copies: sys::CUstream,
    /// A kernel may be running, so the context must not be destroyed: that would wait for it.
    busy: AtomicBool,
}

// SAFETY: the driver's handles may be used from any thread, and each call makes the context current.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

/// A module's address. It is unloaded with [`Context::unload`], or with the context.
pub struct Module(usize);

impl Context {
    pub fn new(gpu: &Gpu) -> Result<Arc<Self>> {
        let mut handle = ptr::null_mut();
        // SAFETY: the driver is loaded. The new context is current, and is taken off again.
        unsafe {
            check(calls::cuCtxCreate_v2(&mut handle, 0, gpu.handle), "open the GPU")?;
            calls::cuCtxPopCurrent_v2(&mut ptr::null_mut());
        }
        let none = ptr::null_mut();
        let mut context = Self { handle, kernels: none, copies: none, busy: false.into() };
        let (mut kernels, mut copies) = (none, none);
        for stream in [&mut kernels, &mut copies] {
            let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
            // SAFETY: it writes one handle.
            context.call("make a stream", || unsafe { calls::cuStreamCreate(stream, flags) })?;
        }
        (context.kernels, context.copies) = (kernels, copies);
        // SAFETY: it takes no pointer.
        context.call("size the stacks", || unsafe {
            calls::cuCtxSetLimit(sys::CUlimit::CU_LIMIT_STACK_SIZE, STACK_BYTES)
        })?;
        Ok(Arc::new(context))
    }

    fn status(&self, call: impl FnOnce() -> u32) -> u32 {
        // SAFETY: the context is live.
        let pushed = unsafe { calls::cuCtxPushCurrent_v2(self.handle) };
        if pushed != SUCCESS {
            return pushed;
        }
        let status = call();
        // SAFETY: it writes one handle.
        unsafe { calls::cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
        status
    }

    fn call(&self, action: &str, call: impl FnOnce() -> u32) -> Result<()> {
        check(self.status(call), action)
    }

    pub fn free_bytes(&self) -> Result<u64> {
        let (mut free, mut all) = (0, 0);
        // SAFETY: it writes two sizes.
        self.call("find free memory", || unsafe { calls::cuMemGetInfo_v2(&mut free, &mut all) })?;
        Ok(free as u64)
    }

    /// Memory of the GPU, for as long as the context lives. Not while a kernel runs.
    pub fn allocate(&self, bytes: u64) -> Result<u64> {
        let (mut address, action) = (0, format!("allocate {bytes} bytes of the GPU's memory"));
        // SAFETY: it writes one address.
        self.call(&action, || unsafe { calls::cuMemAlloc_v2(&mut address, bytes as usize) })?;
        Ok(address)
    }

    /// Clears memory from `allocate`. Not while a kernel runs.
    pub fn clear(&self, address: u64, bytes: u64) -> Result<()> {
        // SAFETY: the memory is the GPU's, whose bounds the driver checks.
        self.copy(|| unsafe { calls::cuMemsetD8Async(address, 0, bytes as usize, self.copies) })
    }

    fn copy(&self, start: impl FnOnce() -> u32) -> Result<()> {
        self.call("start a copy", start)?;
        // SAFETY: the stream is live.
        self.call("finish a copy", || unsafe { calls::cuStreamSynchronize(self.copies) })
    }

    /// Compiles PTX to machine code, which the driver caches. Not while a kernel runs.
    pub fn load(&self, ptx: &str) -> Result<Module> {
        use sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
        let (ptx, mut log) = (CString::new(ptx).unwrap_or_default(), vec![0_u8; 8192]);
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        let mut module = ptr::null_mut();
        // SAFETY: the text ends in zero, and the log has the room that its option says.
        let status = self.status(|| unsafe {
            let image = ptx.as_ptr().cast();
            calls::cuModuleLoadDataEx(
                &mut module,
                image,
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        });
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        let problem = match status {
            UNSUPPORTED_PTX_VERSION => {
                "is newer than the NVIDIA driver; update the driver, or install the NVRTC of the \
                 CUDA version that nvidia-smi shows"
                    .to_owned()
            }
            INVALID_PTX => format!("made PTX that the driver refuses:\n{log}"),
            _ => return check(status, "load the kernels").map(|()| Module(module as usize)),
        };
        Err(DeviceError::Compiler { compiler: "NVRTC".to_owned(), problem })
    }

    /// Not while a kernel runs.
    pub fn unload(&self, module: Module) -> Result<()> {
        // SAFETY: the module is live, and is consumed here.
        self.call("unload the kernels", || unsafe { calls::cuModuleUnload(module.0 as _) })
    }

    /// Starts the firmware. A cooperative launch has all its blocks resident at once.
    pub fn launch(&self, module: &Module, blocks: u32, homes: u64, bytes: u32) -> Result<()> {
        use sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as SHARED;
        let (mut function, mut values) = (ptr::null_mut(), (homes, bytes));
        let mut parameters: [*mut c_void; 2] =
            [(&raw mut values.0).cast(), (&raw mut values.1).cast()];
        // SAFETY: the module is live, and the name ends in zero.
        self.call("find the firmware", || unsafe {
            calls::cuModuleGetFunction(&mut function, module.0 as _, c"km_resident".as_ptr())
        })?;
        // SAFETY: the function is live.
        self.call("take all shared memory", || unsafe {
            calls::cuFuncSetAttribute(function, SHARED, bytes as i32)
        })?;
        let (threads, stream, parameters) = (abi::THREADS, self.kernels, parameters.as_mut_ptr());
        // SAFETY: these are the firmware's parameters. The only memory of the host that it is given
        // is a `Pinned`, which is reached only atomically. Where the driver has HMM, kernels are
        // trusted to keep out of the rest of the process, as the manual says.
        self.call("start a block on each SM", || unsafe {
            calls::cuLaunchCooperativeKernel(
                function, blocks, 1, 1, threads, 1, 1, bytes, stream, parameters,
            )
        })?;
        self.busy.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Whether the kernel is still there. A crash is an error.
    pub fn is_running(&self) -> Result<bool> {
        // SAFETY: the stream is live.
        let status = self.status(|| unsafe { calls::cuStreamQuery(self.kernels) });
        let running = status == NOT_READY;
        self.busy.store(running, Ordering::Relaxed);
        if running { Ok(true) } else { check(status, "run the kernels").map(|()| false) }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if !*self.busy.get_mut() {
            // SAFETY: nothing else has the context, since each `Pinned` keeps it alive.
            unsafe { calls::cuCtxDestroy_v2(self.handle) };
        }
    }
}

/// Memory of the host that the GPU can reach, for as long as the context lives.
pub struct Pinned {
    context: Arc<Context>,
    start: *mut u8,
    bytes: usize,
    /// What callers see of a copy, since a wild kernel could change the memory under a slice.
    private: Vec<u64>,
    /// Its address for kernels.
    pub address: u64,
}

// SAFETY: it owns its memory, which it reaches only atomically.
unsafe impl Send for Pinned {}
// SAFETY: as above.
unsafe impl Sync for Pinned {}

impl Pinned {
    /// Not while a kernel runs.
    pub fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let (mut start, mut address) = (ptr::null_mut(), 0);
        // SAFETY: it writes one pointer.
        context.call("pin memory", || unsafe {
            calls::cuMemHostAlloc(&mut start, bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP)
        })?;
        // SAFETY: `start` is the new memory, of `bytes` bytes.
        context.call("map memory", || unsafe {
            start.write_bytes(0, bytes);
            calls::cuMemHostGetDevicePointer_v2(&mut address, start, 0)
        })?;
        Ok(Self {
            context: Arc::clone(context),
            start: start.cast(),
            bytes,
            private: Vec::new(),
            address,
        })
    }

    /// The word at a byte offset. A kernel may change it at any time.
    pub fn word(&self, offset: usize) -> &AtomicU32 {
        assert!(offset.is_multiple_of(4) && offset / 4 < self.bytes / 4);
        // SAFETY: it is aligned, in bounds and initialised, and lives as long as `self`.
        unsafe { AtomicU32::from_ptr(self.start.add(offset).cast()) }
    }

    /// Has `fill` write so many bytes, and copies them to the GPU's memory.
    pub fn send(&mut self, to: u64, bytes: usize, fill: impl FnOnce(&mut [u8])) -> Result<()> {
        self.private.resize(bytes.div_ceil(8), 0);
        fill(&mut bytemuck::cast_slice_mut(&mut self.private)[..bytes]);
        for (word, &value) in self.first(bytes).iter().zip(&self.private) {
            word.store(value, Ordering::Relaxed);
        }
        let (from, stream) = (self.start.cast(), self.context.copies);
        // SAFETY: `first` has checked the length, and the copy has ended when this returns.
        self.context.copy(|| unsafe { calls::cuMemcpyHtoDAsync_v2(to, from, bytes, stream) })
    }

    /// Copies so many bytes from the GPU's memory.
    pub fn fetch(&mut self, from: u64, bytes: usize) -> Result<&[u8]> {
        let mut private = std::mem::take(&mut self.private);
        let (words, to, stream) = (self.first(bytes), self.start.cast(), self.context.copies);
        // SAFETY: as in `send`.
        self.context.copy(|| unsafe { calls::cuMemcpyDtoHAsync_v2(to, from, bytes, stream) })?;
        private.clear();
        private.extend(words.iter().map(|word| word.load(Ordering::Relaxed)));
        self.private = private;
        Ok(&bytemuck::cast_slice(&self.private)[..bytes])
    }

    /// The words that hold the first so many bytes.
    fn first(&self, bytes: usize) -> &[AtomicU64] {
        let words = bytes.div_ceil(8);
        assert!(words <= self.bytes / 8);
        // SAFETY: they are aligned, in bounds and initialised, and atomics may change under a
        // shared reference.
        unsafe { std::slice::from_raw_parts(self.start.cast(), words) }
    }
}
