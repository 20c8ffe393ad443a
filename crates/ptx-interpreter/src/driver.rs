//! The calls of the CUDA driver that the target makes. There is one context, and its memory is the
//! host's. A call that on a GPU waits for the running kernel fails here.

#![allow(unsafe_code, non_snake_case, clippy::missing_safety_doc)]

use std::{
    ffi::{CStr, c_char, c_void},
    ptr,
    sync::{Arc, Mutex, MutexGuard},
    thread::{self, JoinHandle},
};

use crate::{
    grid::{self, Launch},
    memory::Fault,
    parse::{self, Module},
    settings::setting,
};

const INVALID_VALUE: u32 = 1;
const INVALID_PTX: u32 = 218;
const NOT_READY: u32 = 600;
const NOT_PERMITTED: u32 = 800;

struct Context {
    allocations: Vec<Vec<u128>>,
    module: Option<Arc<Module>>,
    shared_limit: u64,
    kernel: Option<JoinHandle<u32>>,
    /// A kernel's fault, which every later call returns.
    fault: u32,
}

impl Context {
    const NEW: Self =
        Self { allocations: Vec::new(), module: None, shared_limit: 0, kernel: None, fault: 0 };

    fn ranges(&self) -> impl Iterator<Item = std::ops::Range<u64>> {
        let ranges = self.allocations.iter().map(|memory| memory.as_ptr_range());
        ranges.map(|range| range.start as u64..range.end as u64)
    }

    fn holds(&self, address: u64, bytes: usize) -> bool {
        self.ranges().any(|range| range.start <= address && address + bytes as u64 <= range.end)
    }
}

fn context() -> MutexGuard<'static, Context> {
    static CONTEXT: Mutex<Context> = Mutex::new(Context::NEW);
    let mut context = CONTEXT.lock().expect("a panic aborts");
    if let Some(kernel) = context.kernel.take_if(|kernel| kernel.is_finished()) {
        context.fault = kernel.join().expect("a panic aborts");
    }
    context
}

fn when_idle(call: impl FnOnce(&mut Context) -> u32) -> u32 {
    match &mut *context() {
        Context { kernel: Some(_), .. } => NOT_PERMITTED,
        Context { fault: fault @ 1.., .. } => *fault,
        idle => call(idle),
    }
}

fn attribute(which: i32) -> Option<u64> {
    let architecture = setting("PTX_ARCHITECTURE", 90);
    match which {
        16 => Some(setting("PTX_SMS", 13)),
        75 => Some(architecture / 10),
        76 => Some(architecture % 10),
        97 => Some(setting("PTX_SHARED_KIB", if architecture < 90 { 99 } else { 227 }) << 10),
        _ => None,
    }
}

/// Defines calls that store one value, or none.
macro_rules! simple {
    ($($name:ident($($out:ident: $kind:ty)?) $(= $value:expr)?;)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($out: *mut $kind)?) -> u32 {
            // SAFETY: the caller gives room for the value. It may pass further arguments.
            $(unsafe { $out.write($value) };)?
            0
        }
    )*};
}

simple! {
    cuCtxPushCurrent_v2();
    cuCtxPopCurrent_v2();
    cuCtxSetLimit();
    cuDriverGetVersion(version: u32) = setting("PTX_DRIVER", 12_090) as u32;
    cuDeviceGet(device: i32) = 0;
    cuDeviceGetName(name: [u8; 30]) = *b"a PTX interpreter, not a GPU\0\0";
    // So that processes seldom queue for it, and leave few lock folders.
    cuDeviceGetUuid_v2(uuid: [u8; 16]) = u128::from(std::process::id() % 256).to_le_bytes();
    cuCtxCreate_v2(context: usize) = 1;
    cuStreamCreate(stream: usize) = 1;
    cuMemGetInfo_v2(free: usize) = 1 << 30;
}

#[unsafe(no_mangle)]
pub extern "C" fn cuInit() -> u32 {
    const NO_DEVICE: u32 = 100;
    if attribute(16) == Some(0) { NO_DEVICE } else { 0 }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuGetErrorString(status: u32, text: *mut *const c_char) -> u32 {
    let words = match status {
        NOT_PERMITTED => c"on a GPU this call would wait for ever for the resident kernel",
        _ => c"the PTX interpreter says no",
    };
    // SAFETY: the caller gives room for a pointer.
    unsafe { text.write(words.as_ptr()) };
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGetAttribute(value: *mut u32, which: i32) -> u32 {
    // SAFETY: the caller gives room for the value.
    attribute(which).map(|found| unsafe { value.write(found as u32) }).map_or(INVALID_VALUE, |()| 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxDestroy_v2() -> u32 {
    let mut context = context();
    assert!(context.kernel.is_none(), "on a GPU, destroying this context would wait for ever");
    *context = Context::NEW;
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemAlloc_v2(address: *mut u64, bytes: usize) -> u32 {
    when_idle(|context| {
        let mut memory = vec![0; bytes.div_ceil(16)];
        // SAFETY: the caller gives room for an address.
        unsafe { address.write(memory.as_mut_ptr() as u64) };
        context.allocations.push(memory);
        0
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemHostAlloc(address: *mut u64, bytes: usize) -> u32 {
    // SAFETY: the same call.
    unsafe { cuMemAlloc_v2(address, bytes) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemHostGetDevicePointer_v2(address: *mut u64, host: u64) -> u32 {
    // SAFETY: the caller gives room for an address.
    unsafe { address.write(host) };
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD8Async(to: u64, value: u8, bytes: usize) -> u32 {
    when_idle(|context| {
        if !context.holds(to, bytes) {
            return INVALID_VALUE;
        }
        // SAFETY: it is in an allocation.
        unsafe { (to as *mut u8).write_bytes(value, bytes) };
        0
    })
}

/// Both sides must be the driver's own memory: a copy of other memory may wait for the kernel.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyHtoDAsync_v2(to: u64, from: u64, bytes: usize) -> u32 {
    let context = context();
    if !context.holds(to, bytes) || !context.holds(from, bytes) {
        return INVALID_VALUE;
    }
    // SAFETY: both are in allocations.
    unsafe { ptr::copy(from as *const u8, to as *mut u8, bytes) };
    context.fault
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyDtoHAsync_v2(to: u64, from: u64, bytes: usize) -> u32 {
    cuMemcpyHtoDAsync_v2(to, from, bytes)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamSynchronize() -> u32 {
    context().fault
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamQuery() -> u32 {
    let context = context();
    if context.kernel.is_some() { NOT_READY } else { context.fault }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleLoadDataEx(handle: *mut usize, image: *const c_char) -> u32 {
    // SAFETY: the caller gives a string, and room for a handle.
    let text = unsafe {
        handle.write(1);
        CStr::from_ptr(image).to_string_lossy()
    };
    if let Some(folder) = std::env::var_os("PTX_KEEP") {
        let name = format!("linked-{}.ptx", text.len());
        std::fs::write(std::path::Path::new(&folder).join(name), &*text).expect("PTX_KEEP");
    }
    when_idle(|context| {
        context.module =
            parse::parse(&text).inspect_err(|why| eprintln!("{why}")).ok().map(Arc::new);
        if context.module.is_some() { 0 } else { INVALID_PTX }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleUnload() -> u32 {
    when_idle(|context| context.module.take().map_or(INVALID_VALUE, |_| 0))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleGetFunction(
    handle: *mut u64,
    _: usize,
    name: *const c_char,
) -> u32 {
    // SAFETY: the caller gives a string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    let found = context().module.as_ref().and_then(|module| module.names.get(&*name).copied());
    // SAFETY: and room for a handle.
    found.map(|index| unsafe { handle.write(index) }).map_or(INVALID_VALUE, |()| 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncSetAttribute(_: usize, which: i32, bytes: u32) -> u32 {
    const MAX_DYNAMIC_SHARED_BYTES: i32 = 8;
    context().shared_limit = bytes.into();
    u32::from(which != MAX_DYNAMIC_SHARED_BYTES || Some(bytes.into()) > attribute(97))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuLaunchCooperativeKernel(
    function: usize,
    blocks: u32,
    _: u32,
    _: u32,
    threads: u32,
    _: u32,
    _: u32,
    shared_bytes: u32,
    _: usize,
    arguments: *const *const c_void,
) -> u32 {
    when_idle(|context| {
        let [blocks, threads, shared_bytes] = [blocks, threads, shared_bytes].map(u64::from);
        let fits = Some(blocks) <= attribute(16) && shared_bytes <= context.shared_limit;
        let Some(module) = context.module.clone().filter(|_| fits) else { return INVALID_VALUE };
        let argument = |(index, &(_, bytes)): (usize, &(u64, u64))| {
            let mut value = 0_u64;
            // SAFETY: the caller gives a pointer to each parameter, and no more is copied than fits.
            unsafe {
                ptr::copy(*arguments.add(index), (&raw mut value).cast(), bytes.min(8) as usize)
            };
            value
        };
        let arguments =
            module.functions[function].parameters.iter().enumerate().map(argument).collect();
        let variables = module.variables.as_ptr_range();
        let global =
            context.ranges().chain(Some(variables.start as u64..variables.end as u64)).collect();
        let launch = Launch { blocks, threads, shared_bytes, arguments, global };
        context.kernel = Some(thread::spawn(move || {
            let Err(Fault(code, what)) = grid::run(&module, &module.functions[function], &launch)
            else {
                return 0;
            };
            eprintln!("the PTX interpreter: {what}");
            code
        }));
        0
    })
}
