//! The folder in the cache in which tt-metal compiles.
//!
//! tt-metal runs its compiler with no time limit, prints warnings only when it does not find the
//! kernel in its cache, and passes every path to a shell unquoted. So it is given a runtime root of
//! our own, which has a plain path, links to the real one, and `compiler.sh` for its compiler.

use std::{
    env,
    ffi::OsString,
    fs::{self, File, Permissions},
    io,
    os::{
        fd::AsRawFd,
        unix::fs::{PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
    process,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use komorebi_device::{Cache, DeviceError, Stopwatch};
use tt_metal_sys::Installation;

/// Where tt-metal looks for its compiler, SFPI: under its runtime root, and then in the system.
const SFPI: [&str; 2] = ["runtime/sfpi", "/opt/tenstorrent/sfpi"];
const COMPILER: &str = "compiler/bin/riscv-tt-elf-g++";

pub(crate) struct BuildFolder {
    /// A cache with a plain path, which holds `root` and keeps it from eviction.
    pub cache: Cache,
    /// The real compiler.
    pub compiler: PathBuf,
    root: PathBuf,
    /// Every compiler that is running ends when this is unlocked.
    compile_lock: File,
}

/// Whether a shell takes the path as it is.
fn is_plain(path: &Path) -> bool {
    let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_./@+-".contains(byte);
    path.as_os_str().as_encoded_bytes().iter().all(plain)
}

impl BuildFolder {
    pub fn new(installation: &Installation, cache: &Cache) -> Result<Self, DeviceError> {
        let real_root = Path::new(installation.runtime_root);
        let places = SFPI.map(|place| real_root.join(place));
        let Some(sfpi) = places.iter().find(|place| place.join(COMPILER).exists()) else {
            let [own, system] = places.each_ref().map(|place| place.display());
            let reason = format!(
                "tt-metal's RISC-V compiler is in neither {own} nor {system}; install \
                 Tenstorrent's package sfpi, of the version that tt-metal {} names",
                installation.version
            );
            return Err(DeviceError::Unavailable { reason });
        };
        let mut cache = if is_plain(cache.root()) { cache.clone() } else { Cache::temporary()? };
        if !is_plain(cache.root()) {
            let reason = format!(
                "tt-metal passes its paths to a shell unquoted, so it cannot compile in {}; set \
                 KOMOREBI_CACHE to a path of letters, digits and _ . / @ + -",
                cache.root().display()
            );
            return Err(DeviceError::Unavailable { reason });
        }

        let script = format!("{}/{COMPILER}", SFPI[0]);
        let origin = format!("{} {real_root:?} {sfpi:?}", installation.version);
        let files = [(&*script, include_str!("compiler.sh")), ("origin", &origin)];
        let root = cache.unpack_and_pin("tt-metal", &files)?;
        let prepare = || {
            fs::set_permissions(root.join(&script), Permissions::from_mode(0o700))?;
            fs::create_dir_all(root.join("warnings"))?;
            for name in ["tt_metal", "ttnn", "runtime/hw"] {
                link(&real_root.join(name), &root.join(name))?;
            }
            link(&sfpi.join("include"), &root.join(SFPI[0]).join("include"))?;
            link(sfpi, &root.join("sfpi"))?;
            let compile_lock = tempfile::tempfile_in(&root)?;
            compile_lock.lock().map(|()| compile_lock)
        };
        let compile_lock = prepare().map_err(Cache::unusable(&root))?;
        Ok(Self { cache, compiler: sfpi.join(COMPILER), root, compile_lock })
    }

    /// tt-metal's environment variables.
    pub fn settings(&self) -> Vec<(&'static str, OsString)> {
        let lock = format!("/proc/{}/fd/{}", process::id(), self.compile_lock.as_raw_fd());
        let mut settings = vec![
            // Fast dispatch would queue the host's reads and writes behind persistent kernels.
            ("TT_METAL_SLOW_DISPATCH_MODE", "1".into()),
            ("TT_METAL_RUNTIME_ROOT", self.root.clone().into()),
            ("TT_METAL_CACHE", self.root.clone().into()),
            ("KOMOREBI_METAL_COMPILE_LOCK", lock.into()),
        ];
        // Left to itself, tt-metal writes `generated/` into the current folder, serves its inspector
        // on a TCP port, and waits for a simulator on the host's public name.
        let defaults = [
            ("TT_METAL_LOGS_PATH", self.root.clone().into()),
            ("TT_METAL_INSPECTOR", "0".into()),
            ("TT_SIMULATOR_LOCALHOST", "1".into()),
        ];
        let is_set = |name: &str| env::var_os(name).is_some();
        settings.extend(defaults.into_iter().filter(|(name, _)| !is_set(name)));
        // It also logs each step to standard output, which belongs to the program.
        let log =
            ["TT_LOGGER_LEVEL", "TT_LOGGER_FILE", "TT_METAL_LOGGER_LEVEL", "TT_METAL_LOGGER_FILE"];
        if !log.into_iter().any(is_set) {
            settings.push((log[0], "off".into()));
        }
        settings
    }

    /// Runs `compile`, and ends its compilers after `timeout`. Also returns whether that happened.
    pub fn within<T>(
        &self,
        timeout: Duration,
        compile: impl FnOnce() -> T,
    ) -> io::Result<(T, bool)> {
        let (finished, waiting) = mpsc::channel::<()>();
        let timer = move || {
            let watch = Stopwatch::start();
            while let Some(sleep) = watch.next_sleep(timeout) {
                if waiting.recv_timeout(sleep) == Err(RecvTimeoutError::Disconnected) {
                    return false;
                }
            }
            self.compile_lock.unlock().is_ok()
        };
        let (outcome, expired) = thread::scope(|scope| {
            let timer = thread::Builder::new().spawn_scoped(scope, timer)?;
            let outcome = compile();
            drop(finished);
            io::Result::Ok((outcome, timer.join().unwrap_or(true)))
        })?;
        self.compile_lock.lock()?;
        Ok((outcome, expired))
    }

    /// What the compiler said when it built the kernel of that name, in this process or an earlier one.
    /// Messages about tt-metal's own headers are left out.
    pub fn warnings(&self, kernel: &str) -> String {
        let text = fs::read(self.root.join("warnings").join(kernel)).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let is_tt_metals = |line: &&str| Path::new(line).starts_with(&self.root);
        text.split_inclusive('\n').filter(|line| !is_tt_metals(line)).collect()
    }
}

fn link(to: &Path, at: &Path) -> io::Result<()> {
    match symlink(to, at) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        other => other,
    }
}
