//! NVRTC, NVIDIA's compiler from C++ to PTX. It needs no GPU and no driver.

#![allow(unsafe_code)]

use std::{
    ffi::{CString, c_char, c_int, c_void},
    panic::resume_unwind,
    ptr,
    sync::{
        OnceLock,
        mpsc::{self, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};
use komorebi_device::{DeviceError, Stopwatch};

use crate::calls;

/// The first with C++20 and sm_90.
const OLDEST: (i32, i32) = (12, 0);

/// The PTX and the warnings, or else the diagnostics.
pub type Outcome = Result<(String, String), String>;

/// Proof that the library is loaded and new enough. Without it, cudarc's calls panic.
#[derive(Clone, Copy, Debug)]
pub struct Nvrtc {
    pub version: (i32, i32),
}

impl Nvrtc {
    pub fn load() -> Result<Self, DeviceError> {
        static VERSION: OnceLock<Option<(i32, i32)>> = OnceLock::new();
        let version = *VERSION.get_or_init(|| {
            let mut version = (0, 0);
            // SAFETY: this loads NVIDIA's library, and only if it is there asks for two integers.
            let found = unsafe {
                sys::is_culib_present()
                    && sys::nvrtcVersion(&mut version.0, &mut version.1).result().is_ok()
            };
            found.then_some(version)
        });
        let problem = match version {
            Some(version) if version >= OLDEST => return Ok(Self { version }),
            Some((major, minor)) => format!("is version {major}.{minor}, and 12.0 is needed"),
            None => "is not on the library path, as libnvrtc.so or libnvrtc.so.12".to_owned(),
        };
        let problem = format!(
            "{problem}; install the CUDA toolkit, or `pip install nvidia-cuda-nvrtc-cu12` and add \
             its folder nvidia/cuda_nvrtc/lib to LD_LIBRARY_PATH"
        );
        Err(DeviceError::Compiler { compiler: "NVRTC".to_owned(), problem })
    }

    /// Compiles `source`, which diagnostics call `name`, with one header that is not on disk.
    /// Returns the PTX and the warnings, or else the diagnostics. `None`: the timeout passed.
    ///
    /// NVRTC cannot be interrupted, so after a timeout its thread goes on until the process ends.
    pub fn compile(
        self,
        (name, source): (&[u8], &[u8]),
        (header_name, header): (&'static str, String),
        options: &[Vec<u8>],
        timeout: Duration,
    ) -> Result<Option<Outcome>, DeviceError> {
        let (name, source, options) = (name.to_vec(), source.to_vec(), options.to_vec());
        let (sender, receiver) = mpsc::channel();
        let compile =
            move || sender.send(self.run((&name, &source), (header_name, &header), &options));
        // NVRTC recurses deeply.
        let thread = thread::Builder::new().name("nvrtc".into()).stack_size(64 << 20);
        let thread = thread.spawn(compile).map_err(DeviceError::io("start a thread for NVRTC"))?;
        let watch = Stopwatch::start();
        while let Some(sleep) = watch.next_sleep(timeout) {
            match receiver.recv_timeout(sleep) {
                Err(RecvTimeoutError::Timeout) => {}
                outcome => {
                    let _ = thread.join().unwrap_or_else(|panic| resume_unwind(panic));
                    return Ok(outcome.ok());
                }
            }
        }
        abandon(thread);
        Ok(None)
    }

    fn run(
        self,
        (name, source): (&[u8], &[u8]),
        (header_name, header): (&str, &str),
        options: &[Vec<u8>],
    ) -> Outcome {
        let c = |bytes: &[u8]| CString::new(bytes).map_err(|_| "error: it holds a zero byte");
        let (name, source) = (c(name)?, c(source)?);
        let (header_name, header) = (c(header_name.as_bytes())?, c(header.as_bytes())?);
        let options = options.iter().map(|option| c(option)).collect::<Result<Vec<_>, _>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = ptr::null_mut();
        // SAFETY: every string ends in zero and outlives the program, each count is that of its
        // array, and the program is used only between its creation and its one destruction.
        unsafe {
            let (text, named) = (header.as_ptr(), header_name.as_ptr());
            sys::nvrtcCreateProgram(&mut program, source.as_ptr(), name.as_ptr(), 1, &text, &named)
                .result()
                .map_err(|error| format!("error: NVRTC cannot start: {:?}", error.0))?;
            let status =
                calls::nvrtcCompileProgram(program, options.len() as i32, options.as_ptr());
            let log = take(program, sys::nvrtcGetProgramLogSize, sys::nvrtcGetProgramLog);
            let outcome = if status == 0 {
                Ok((take(program, sys::nvrtcGetPTXSize, sys::nvrtcGetPTX), log))
            } else {
                Err(if log.is_empty() {
                    format!("error: NVRTC failed with status {status}")
                } else {
                    log
                })
            };
            sys::nvrtcDestroyProgram(&mut program);
            outcome
        }
    }
}

/// Leaves a compile running. If it still is when the process exits, the exit skips the handlers that
/// were registered before now, since NVRTC's would destroy what the compile is using.
fn abandon<T: 'static>(thread: JoinHandle<T>) {
    unsafe extern "C" {
        fn on_exit(
            handler: unsafe extern "C" fn(c_int, *mut c_void),
            argument: *mut c_void,
        ) -> c_int;
        fn fflush(stream: *mut c_void) -> c_int;
        safe fn _exit(status: c_int) -> !;
    }
    unsafe extern "C" fn at_exit<T>(status: c_int, thread: *mut c_void) {
        // SAFETY: the pointer is the leaked handle below, and a null stream means all of them.
        unsafe {
            if !(*thread.cast::<JoinHandle<T>>()).is_finished() {
                fflush(ptr::null_mut());
                _exit(status);
            }
        }
    }
    // SAFETY: the handle is never freed, and has the type that the handler takes it for.
    unsafe { on_exit(at_exit::<T>, Box::into_raw(Box::new(thread)).cast()) };
}

/// # Safety
/// `program` must be live, and `size` must give the bytes that `get` writes.
unsafe fn take(
    program: nvrtcProgram,
    size: unsafe fn(nvrtcProgram, *mut usize) -> nvrtcResult,
    get: unsafe fn(nvrtcProgram, *mut c_char) -> nvrtcResult,
) -> String {
    let mut length = 0;
    // SAFETY: the caller's promise.
    if unsafe { size(program, &mut length) }.result().is_err() {
        return String::new();
    }
    let mut bytes = vec![0_u8; length + 1];
    // SAFETY: the caller's promise, and there is room for `length` bytes.
    unsafe { get(program, bytes.as_mut_ptr().cast()) };
    String::from_utf8_lossy(&bytes).trim_end_matches(['\0', '\n']).to_owned()
}
