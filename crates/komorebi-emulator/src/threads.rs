//! Compiles a thread as C, and links it with the emulator's `kmx.h`.

use std::ffi::OsString;

use komorebi_device::{Built, ComputeSpec, DeviceError, Kernel, KernelSpec, ThreadSpec};

use crate::compiler::{Compiler, FLAGS, LINK, REPORTS};

/// A thread has no L1, so its accesses are watched only for their alignment.
const LANGUAGE: &str = "-std=gnu17 -Werror=implicit-function-declaration -Werror=return-type \
    -fsanitize-coverage=trace-pc -fsanitize=alignment -fno-sanitize-recover=alignment";
const ONLY_CPP: [&str; 3] = ["-std=gnu++20", "-fno-rtti", "-fno-threadsafe-statics"];

pub fn compile(compiler: &Compiler, thread: &ThreadSpec) -> Result<Built, DeviceError> {
    let runtime = KernelSpec {
        kernel: Kernel::Reader,
        source: compiler.headers.join("komorebi/emulator/x280/runtime.cpp"),
        epilogue: None,
        compile_timeout: thread.compile_timeout,
        include_dirs: vec![thread.runtime_dir.clone()],
        defines: Vec::new(),
        compile_args: Vec::new(),
        args: Vec::new(),
        optimization: None,
        runtime: true,
    };
    let mut arguments = compiler.arguments(&runtime, &ComputeSpec::default());
    arguments.retain(|argument| !LINK.split_whitespace().any(|flag| argument == flag));
    arguments.extend(["-DKM_X280", "-c"].map(Into::into));
    let object = compiler.compile(&runtime, &arguments)?;

    let flags = [FLAGS, REPORTS, LANGUAGE].into_iter().flat_map(str::split_whitespace);
    let mut all: Vec<OsString> =
        flags.filter(|flag| !ONLY_CPP.contains(flag)).map(Into::into).collect();
    all.extend(thread.defines.iter().map(|(name, value)| format!("-D{name}={value}").into()));
    let include_dirs = [&thread.include_dirs[..], &runtime.include_dirs].concat();
    all.extend(include_dirs.iter().flat_map(|folder| ["-I".into(), folder.into()]));
    all.extend(["-x".into(), "c".into(), thread.source.clone().into()]);
    all.extend(["-x".into(), "none".into(), object.path.into()]);
    all.extend(LINK.split_whitespace().map(Into::into));
    let own = KernelSpec { source: thread.source.clone(), include_dirs, ..runtime };
    compiler.compile(&own, &all).map_err(|error| match error {
        DeviceError::Compile { path, message, .. } => DeviceError::ThreadCompile { path, message },
        other => other,
    })
}
