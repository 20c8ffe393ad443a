//! Compiles kernels with the system's g++, through the cache.

mod build;
mod command;
mod image;
mod inputs;
mod library;
mod messages;
mod scalar;
mod threads;

use std::{borrow::Cow, env, ffi::OsString, path::PathBuf, thread, time::Duration};

use komorebi_device::{
    BufferSpec, Built, Cache, ComputeSpec, CoreGroup, DeviceError, Kernel, KernelSpec, Key, Report,
    Stopwatch, compiler_warnings, shown,
};
use komorebi_tile::Isa;
use komorebi_worker::protocol::Image;

use build::{Build, NEEDS_FACTS};
use command::{Budget, CompilerCommand};

static HEADERS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));
/// The headers that are generated from the table of the kernel API.
static API: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/api.rs"));

/// Modelled times count instructions, so these are the same for every kernel.
const FLAGS: &str = "-std=gnu++20 -O2 -g1 -pipe -fPIC -fvisibility=hidden -fno-plt \
    -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-strict-aliasing -funsigned-char \
    -fno-finite-loops -ffp-contract=off -fno-stack-protector -U_FORTIFY_SOURCE -fcf-protection=none \
    -fno-builtin-memcpy -fno-builtin-memmove -fno-builtin-memset -fno-builtin-memcmp";
/// A card's pointers have 32 bits, and kernels cast them freely. A source that has an epilogue is
/// compiled as a header, in which g++ would warn of types from an unnamed namespace.
const LANGUAGE: &str = "-fpermissive -Wno-int-to-pointer-cast -Wno-volatile -Wno-subobject-linkage \
    -Werror=return-type";
/// Reports need each frame and each line, and a large frame must not jump the stack's guard.
const REPORTS: &str = "-fno-omit-frame-pointer -fno-optimize-sibling-calls -fno-crossjumping \
    -fno-tree-tail-merge -fno-ipa-icf -fstack-clash-protection -fdiagnostics-color=never \
    -fmax-errors=10";
/// See `komorebi/emulator/hooks.h`.
const HOOKS: &str = "-fsanitize-coverage=trace-pc -fsanitize=thread \
    --param=tsan-distinguish-volatile=1 --param=tsan-instrument-func-entry-exit=0";
/// For a kernel that uses `km::Vector`. Like all arguments, the choice is part of the cache's key.
const VECTORS: &str = "-DKM_VECTORS -Wno-psabi";
const AVX2: &str =
    "-mavx2 -mfma -mno-avx256-split-unaligned-load -mno-avx256-split-unaligned-store";
const LINK: &str = "-shared -nostdlib -Wl,-e,km_context,-z,defs,-Bsymbolic,--build-id=none \
    -Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset,--wrap=memcmp -lm -lc -lgcc";

/// The end of the path of the unpacked headers.
const INCLUDE: &str = "komorebi-emulator/include";
/// Parts of the paths of the headers that have tt-metal's free functions. The worker charges for
/// their calls, so their own lines take no modelled time.
const UNCHARGED: [&str; 4] = [
    INCLUDE,
    "device-kernels/include/komorebi/api/",
    "device-kernels/include/api/compile_time_args.h",
    "device-kernels/include/api/tensor/tensor_accessor",
];
/// More macros than this go in a header, since g++ passes its whole command line on in one variable,
/// which Linux limits to 128 KiB.
const MAX_DEFINE_BYTES: usize = 32 << 10;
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
        _ if value("__x86_64__").is_none() => "does not make x86-64 code".to_owned(),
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
            identity: Key::new().with(&output.stdout).with(&output.stderr).with(scalar::identity()),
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

    /// The arguments that define the user's macros.
    fn define(&self, defines: &[(String, String)]) -> Result<Vec<OsString>, DeviceError> {
        let flags = defines.iter().map(|(name, value)| format!("-D{name}={value}"));
        // Each is passed on in quotes.
        if flags.clone().map(|flag| flag.len() + 8).sum::<usize>() <= MAX_DEFINE_BYTES {
            return Ok(flags.map(Into::into).collect());
        }
        let lines = defines.iter().map(|(name, value)| format!("#define {name} {value}\n"));
        let folder = self.cache.unpack("program", &[("defines.h", lines.collect::<String>())])?;
        Ok(vec!["-include".into(), folder.join("defines.h").into()])
    }

    /// The arguments that decide what a kernel compiles to.
    fn arguments(
        &self,
        spec: &KernelSpec,
        compute: &ComputeSpec,
    ) -> Result<Vec<OsString>, DeviceError> {
        let flags = [FLAGS, LANGUAGE, REPORTS, if spec.runtime { "" } else { HOOKS }];
        let mut all = self.extra_flags.clone();
        all.extend(flags.iter().flat_map(|f| f.split_whitespace()).map(Into::into));
        if self.extra_flags.iter().any(|flag| flag.as_encoded_bytes().starts_with(b"-g")) {
            all.retain(|flag| flag != "-g1");
        }

        if compute.vectors && spec.kernel == Kernel::Compute {
            let wide = if matches!(Isa::active(), Isa::Avx2 { .. }) { AVX2 } else { "" };
            all.extend([VECTORS, wide].iter().flat_map(|f| f.split_whitespace()).map(Into::into));
        }

        if self.gdb {
            all.extend(["-O0", "-g2"].map(Into::into));
        }

        let words: Vec<_> = spec.compile_args.iter().map(u32::to_string).collect();
        let mut defines = vec!["ARCH_BLACKHOLE".to_owned(), "KERNEL_BUILD".to_owned()];
        defines.push(format!("KERNEL_COMPILE_TIME_ARGS={}", words.join(",")));
        defines.extend(match spec.kernel {
            Kernel::Reader => vec!["COMPILE_FOR_BRISC".into(), "NOC_INDEX=0".into()],
            Kernel::Writer => vec!["COMPILE_FOR_NCRISC".into(), "NOC_INDEX=1".into()],
            Kernel::Compute => {
                let processors =
                    ["COMPILE_FOR_TRISC=0", "TRISC_UNPACK", "TRISC_MATH", "TRISC_PACK"];
                let sync = if compute.full_sync { "Full" } else { "Half" };
                let settings = [
                    format!("DST_ACCUM_MODE={}", compute.fp32_accumulate),
                    format!("APPROX={}", compute.approximate),
                    format!("DST_SYNC_MODE=DstSync::Sync{sync}"),
                ];
                processors.map(String::from).into_iter().chain(settings).collect()
            }
        });
        all.extend(defines.into_iter().map(|define| format!("-D{define}").into()));
        all.extend(self.define(&spec.defines)?);

        for folder in spec.include_dirs.iter().chain([&self.headers]) {
            all.extend(["-I".into(), folder.into()]);
        }
        all.extend(["-include".into(), self.headers.join("komorebi/emulator/prelude.h").into()]);
        if spec.epilogue.is_some() {
            all.extend(["-include".into(), spec.source.clone().into()]);
        }
        let last = spec.epilogue.as_ref().unwrap_or(&spec.source);
        all.extend(["-x".into(), "c++".into(), last.into()]);
        all.extend(LINK.split_whitespace().map(Into::into));
        Ok(all)
    }

    /// Compiles one of a group's kernels, unless the cache has it.
    pub fn kernel(&self, spec: &KernelSpec, group: &CoreGroup) -> Result<Compiled, DeviceError> {
        let mut arguments = self.arguments(spec, &group.compute)?;
        let mut built = Build::new(self, spec, &arguments).product(true)?;
        if built.bytes == NEEDS_FACTS {
            arguments.push(format!("-DKM_PROGRAM_FACTS={}", program_facts(group)).into());
            built = Build::new(self, spec, &arguments).product(false)?;
        }
        let maths = image::maths_imports(&built.bytes);
        let mut compiled = self.lay_out(built, group.cores.start, spec.kernel)?;
        library::restrict(&mut compiled.image, &maths)
            .map_err(|why| self.compile_error(spec, why))?;
        Ok(compiled)
    }

    fn lay_out(&self, built: Built, core: u32, kernel: Kernel) -> Result<Compiled, DeviceError> {
        let unloadable = |why| DeviceError::Unsupported { what: format!("this kernel: {why}") };
        Ok(Compiled {
            image: image::parse(&built.bytes).map_err(unloadable)?,
            warnings: compiler_warnings(&self.cache, &built.log, core, kernel),
            path: built.path,
        })
    }

    fn compile_error(&self, spec: &KernelSpec, message: String) -> DeviceError {
        let path = shown(&self.cache, &spec.source.to_string_lossy()).into();
        DeviceError::Compile { kernel: spec.kernel, path, message }
    }
}

/// The words of `km_program_facts` in `komorebi/primitives/kernel.h`.
fn program_facts(group: &CoreGroup) -> String {
    let fact = |index| match group.buffers.iter().find(|buffer| buffer.index == index) {
        Some(&BufferSpec { format, tile_rows: rows, .. }) => {
            format.short_tile_bytes(rows) << 16 | rows << 8 | u32::from(format.code())
        }
        None => 32 << 8 | 0xFF,
    };
    let fidelity = Some(group.compute.fidelity.phases()).filter(|&phases| phases > 1);
    let facts = (0..64).map(fact).chain([fidelity.unwrap_or(0)]).map(|word| word.to_string());
    facts.collect::<Vec<_>>().join(",")
}
