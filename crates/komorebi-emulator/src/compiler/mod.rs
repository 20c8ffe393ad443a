//! Compiles kernels with the system's g++, through the cache.

mod build;
mod command;
mod image;
mod implied;
mod inputs;
mod kernels;
mod library;
mod messages;
mod older;
mod threads;
mod toolchain;
mod workarounds;

use std::{borrow::Cow, env, ffi::OsString, path::PathBuf, thread, time::Duration};

use komorebi_device::{Cache, DeviceError, Key, Report, Stopwatch};
use komorebi_worker::protocol::Image;

use command::{Budget, CompilerCommand};
use toolchain::HOST;

static HEADERS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));
/// The headers that are generated from the table of the kernel API.
static API: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/api.rs"));

/// The end of the path of the unpacked headers.
const INCLUDE: &str = "komorebi-emulator/include";
/// The header that comes before each Tensix kernel.
const PRELUDE: &str = "komorebi/emulator/prelude.h";
/// Parts of the paths of the headers that have tt-metal's free functions. The worker charges for
/// their calls, so their own lines take no modelled time.
const UNCHARGED: [&str; 4] = [
    INCLUDE,
    "device-kernels/include/komorebi/api/",
    "device-kernels/include/api/compile_time_args.h",
    "device-kernels/include/api/tensor/tensor_accessor",
];
/// For the compiler to list its macros.
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

const OLDEST_GCC: u32 = 11;

/// The name and text of each of the emulator's headers.
pub fn headers() -> Vec<(&'static str, Cow<'static, str>)> {
    let services = ("komorebi/emulator/services.h", komorebi_worker::services_header().into());
    HEADERS.iter().chain(API).map(|&(name, text)| (name, text.into())).chain([services]).collect()
}

/// A kernel or a thread, ready to load.
#[derive(Debug)]
pub struct Compiled {
    /// Its shared object in the cache, for reports and for gdb.
    pub path: PathBuf,
    pub image: Image,
    pub warnings: Vec<Report>,
}

/// A C++ compiler that is known to work, and the emulator's headers.
#[derive(Debug)]
pub struct Compiler {
    command: CompilerCommand,
    /// `KOMOREBI_CXXFLAGS`.
    extra_flags: Vec<OsString>,
    /// Its predefined macros and what it says of itself, under those flags.
    identity: Key,
    version: String,
    /// Where it looks for headers after the folders of a program.
    system_folders: Vec<PathBuf>,
    /// No flag of the user's makes it read a file that the cache would not know of.
    reads_only_headers: bool,
    gdb: bool,
    pub cache: Cache,
    pub headers: PathBuf,
}

/// The compiler's version, from its predefined macros. The error says what is wrong with it.
fn check_version(macros: &str) -> Result<String, String> {
    let value = |name: &str| {
        let start = format!("#define {name} ");
        macros.lines().find_map(|line| line.strip_prefix(&start))
    };
    let problem = match value("__GNUC__").and_then(|major| major.parse::<u32>().ok()) {
        None => "does not work as one".to_owned(),
        _ if value("__clang__").is_some() => "is clang, and the emulator needs GCC".to_owned(),
        _ if value(HOST.predefined_macro).is_none() => format!("does not make {} code", HOST.name),
        Some(major) if major < OLDEST_GCC => format!("is GCC {major}"),
        Some(_) => {
            return Ok(value("__VERSION__").unwrap_or_default().trim_matches('"').to_owned());
        }
    };
    Err(format!("{problem}; install g++ {OLDEST_GCC} or newer, and unset CXX or point it there"))
}

impl Compiler {
    /// With `gdb`, it makes kernels that can be stepped through.
    pub fn find(gdb: bool) -> Result<Self, DeviceError> {
        let command = CompilerCommand::from_environment();
        let extra = env::var("KOMOREBI_CXXFLAGS").unwrap_or_default();
        let extra_flags: Vec<OsString> = extra.split_whitespace().map(Into::into).collect();
        let probe = || {
            let source = "an empty file".as_ref();
            let budget = Budget { source, timeout: PROBE_TIMEOUT, watch: Stopwatch::start() };
            let flags = ["-std=gnu++20", "-x", "c++", "-dM", "-E", "-v", "-"].map(OsString::from);
            command.run(&[&extra_flags[..], &flags].concat(), None, &budget)
        };
        // Both take milliseconds of every session's first load, so they go side by side.
        let mut cache = Cache::open()?;
        let (headers, output) = thread::scope(|scope| {
            let probing = thread::Builder::new().spawn_scoped(scope, probe);
            let headers = cache.unpack_and_pin(INCLUDE, &headers());
            (headers, probing.ok().and_then(|it| it.join().ok()))
        });
        // Under a low limit on threads or descriptors, the probe may still fit by itself.
        let output = output.filter(|it| !it.as_ref().is_err_and(DeviceError::is_exceeded_limit));
        let (headers, output) = (headers?, output.unwrap_or_else(probe)?);
        let messages = String::from_utf8_lossy(&output.stderr);
        let refusal = messages.lines().find(|line| line.contains("error: "));
        let version =
            check_version(&String::from_utf8_lossy(&output.stdout)).map_err(|problem| {
                command.unusable(match refusal.filter(|_| !extra_flags.is_empty()) {
                    Some(refusal) => format!("refuses the flags in KOMOREBI_CXXFLAGS: {refusal}"),
                    None => problem,
                })
            })?;

        // Before the first flag, `CXX` names programs, as in `ccache g++`.
        let is_flag = |word: &OsString| word.to_string_lossy().starts_with(['-', '@']);
        let own_flags = command.0.iter().position(is_flag).map_or(&[][..], |at| &command.0[at..]);
        Ok(Self {
            identity: Key::new()
                .with(&output.stdout)
                .with(&output.stderr)
                .with((HOST.charge_identity)()),
            system_folders: inputs::searched_folders(&output.stderr),
            reads_only_headers: inputs::reads_only_headers(&[own_flags, &extra_flags].concat()),
            command,
            extra_flags,
            version,
            gdb,
            cache,
            headers,
        })
    }

    /// Its name and version.
    pub fn describe(&self) -> String {
        format!("{} {}", self.command.name(), self.version)
    }
}
