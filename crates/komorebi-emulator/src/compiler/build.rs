//! Gets a product from the cache, or else from the compiler.

use std::{
    ffi::OsString,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Output,
};

use komorebi_device::{
    Built, Cache, DeviceError, Kernel, KernelSpec, Key, Product, Stopwatch, shown,
};

use super::{
    API, Compiler, PRELUDE, UNCHARGED,
    command::Budget,
    implied,
    inputs::{self, Known},
    messages,
    older::{self, Older},
    toolchain::HOST,
    workarounds,
};

/// See `komorebi/primitives/kernel.h`.
const FACTS: &str = "km_program_facts";
/// In place of a product: the kernel needs [`FACTS`] as constants.
pub const NEEDS_FACTS: &[u8] = b"needs facts";
/// In place of a product: look again, with the preprocessed source in the key.
const NEEDS_PREPROCESSING: &[u8] = b"needs preprocessing";

/// The end of the path of a header that [`Older`] supplies.
const OLDER: &str = "komorebi-generated/older";

/// One source with its arguments, on its way to a product.
pub struct Build<'a> {
    compiler: &'a Compiler,
    spec: &'a KernelSpec,
    arguments: &'a [OsString],
    budget: Budget<'a>,
}

impl<'a> Build<'a> {
    pub fn new(compiler: &'a Compiler, spec: &'a KernelSpec, arguments: &'a [OsString]) -> Self {
        let (source, timeout) = (&*spec.source, spec.compile_timeout);
        let budget = Budget { source, timeout, watch: Stopwatch::start() };
        Self { compiler, spec, arguments, budget }
    }

    /// With `may_need_facts`, the product may be [`NEEDS_FACTS`].
    pub fn product(&self, may_need_facts: bool) -> Result<Built, DeviceError> {
        let _span = tracing::info_span!("compile", source = %self.spec.source.display()).entered();
        let words = self.arguments.iter().map(|word| word.as_bytes());
        let key = words.fold(self.compiler.identity.clone(), Key::with);
        let get = |key: &Key, preprocessed| {
            self.compiler.cache.get_or_build(key, self.budget.timeout, |scratch| {
                self.compile(scratch, may_need_facts, preprocessed)
            })
        };
        let built = get(&key, false)?;
        if built.bytes != NEEDS_PREPROCESSING {
            return Ok(built);
        }
        let expanded = self.run(&[self.arguments, &["-E".into()]].concat(), None)?;
        get(&key.with(expanded.stdout).with(expanded.stderr), true)
    }

    fn run(&self, arguments: &[OsString], scratch: Option<&Path>) -> Result<Output, DeviceError> {
        self.compiler.command.run(arguments, scratch, &self.budget).map_err(|error| match error {
            DeviceError::Io { source, .. } if Cache::is_full(&source) => {
                Cache::unusable(self.compiler.cache.root())(source)
            }
            other => other,
        })
    }

    /// `preprocessed`: the key has the preprocessed source in it.
    fn compile(
        &self,
        scratch: &Path,
        may_need_facts: bool,
        preprocessed: bool,
    ) -> Result<Product, DeviceError> {
        let (image, rule) = (scratch.join("kernel.so"), scratch.join("kernel.d"));
        let mut all = self.arguments.to_vec();
        all.extend(["-MD", "-MT", "kernel", "-MF"].map(Into::into));
        all.push(rule.clone().into());
        let output = self.make_leniently(all, &image)?;
        let log = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
        if !output.status.success() && may_need_facts && log.contains(FACTS) {
            // The facts do no harm to a kernel that has stopped needing them.
            let inputs = Some(Default::default());
            return Ok(Product { bytes: NEEDS_FACTS.into(), log: String::new(), inputs });
        } else if !output.status.success() {
            return Err(self.failure(if log.is_empty() { output.status.to_string() } else { log }));
        }

        let read = |path| fs::read(path).map_err(DeviceError::io("read the compiler's output"));
        let own = self.spec.include_dirs.iter().chain([&self.compiler.headers]);
        let folders: Vec<PathBuf> = own.chain(&self.compiler.system_folders).cloned().collect();
        let known = match self.compiler.reads_only_headers {
            true => inputs::find(&read(&rule)?, self.arguments, &folders),
            false => Known::Nothing,
        };
        let (bytes, inputs) = match known {
            Known::UpToMacros(inputs) if !preprocessed => {
                (NEEDS_PREPROCESSING.into(), Some(inputs))
            }
            Known::All(inputs) | Known::UpToMacros(inputs) => (read(&image)?, Some(inputs)),
            Known::Nothing => (read(&image)?, None),
        };
        Ok(Product { bytes, log, inputs })
    }

    /// Compiles again for as long as a failure calls for something that is [`implied`] or [`older`].
    fn make_leniently(
        &self,
        mut arguments: Vec<OsString>,
        image: &Path,
    ) -> Result<Output, DeviceError> {
        let (headers, mut found) = (&self.compiler.headers, Vec::new());
        let prelude = arguments.iter().position(|word| *word == headers.join(PRELUDE));
        loop {
            let mut output = self.make(&arguments, image)?;
            if !output.status.success()
                && workarounds::may_help(&String::from_utf8_lossy(&output.stderr))
            {
                output = self.make_rewritten(arguments.clone(), image)?;
            }
            if output.status.success() {
                output.stderr.splice(..0, older::warning(&found).unwrap_or_default().into_bytes());
                return Ok(output);
            }
            let log = String::from_utf8_lossy(&output.stderr);
            let mut more = Vec::new();
            if let Some(older) = Older::find(&log) {
                let folder = self.compiler.cache.unpack(OLDER, &[older.header()])?;
                more.push(match older.comes_first() {
                    true => ("-include", folder.join(older.header().0)),
                    false => ("-I", folder),
                });
                found.push(older);
            }
            more.extend(implied::wanted(&log).map(|header| ("-include", headers.join(header))));
            more.retain(|(_, path)| !arguments.iter().any(|word| word == path));
            // An X280 thread has no prelude, and none of these.
            let Some(at) = prelude.filter(|_| !more.is_empty()) else { return Ok(output) };
            let words = more.into_iter().flat_map(|(flag, path)| [flag.into(), path.into()]);
            arguments.splice(at + 1..at + 1, words);
        }
    }

    /// Runs the compiler. A kernel that has hooks and a modelled time goes by way of its assembly.
    fn make(&self, arguments: &[OsString], image: &Path) -> Result<Output, DeviceError> {
        let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
        let run = |arguments: Vec<_>| self.run(&arguments, image.parent());
        if !has("-fsanitize=thread") || has("-DKM_VECTORS") {
            return run([arguments, &["-o".into(), image.into()]].concat());
        }
        let compiled = run([arguments, &["-S", "-o", "-"].map(Into::into)].concat())?;
        if !compiled.status.success() {
            return Ok(compiled);
        }
        let assembly = image.with_extension("s");
        let charged = (HOST.charge)(&String::from_utf8_lossy(&compiled.stdout), &UNCHARGED);
        fs::write(&assembly, charged).map_err(Cache::unusable(self.compiler.cache.root()))?;

        // The assembly has its own debugging information.
        let mut all = arguments.to_vec();
        all.retain(|argument| !argument.as_bytes().starts_with(b"-g"));
        replace_source(&mut all, "assembler", &assembly);
        let linked = run([all, vec!["-o".into(), image.into()]].concat())?;
        Ok(Output { stderr: [compiled.stderr, linked.stderr].concat(), ..linked })
    }

    /// Compiles with the [`workarounds`].
    fn make_rewritten(
        &self,
        mut arguments: Vec<OsString>,
        image: &Path,
    ) -> Result<Output, DeviceError> {
        let expanded = self.run(&[&arguments[..], &["-E".into()]].concat(), None)?;
        if !expanded.status.success() {
            return Ok(expanded);
        }
        // One character for each byte keeps a literal that is not UTF-8.
        let text: String = expanded.stdout.iter().map(|&byte| char::from(byte)).collect();
        let rewritten: Vec<u8> = workarounds::rewrite(&text).chars().map(|c| c as u8).collect();
        let source = image.with_extension("ii");
        fs::write(&source, rewritten).map_err(DeviceError::io("write a preprocessed kernel"))?;
        replace_source(&mut arguments, "c++-cpp-output", &source);
        let made = self.make(&arguments, image)?;
        Ok(Output { stderr: [expanded.stderr, made.stderr].concat(), ..made })
    }

    /// Why the compiler failed, for the kernel's author.
    fn failure(&self, log: String) -> DeviceError {
        let cache = &self.compiler.cache;
        let is_ours = |file: &str| {
            UNCHARGED.iter().chain(&["/komorebi/device/"]).any(|part| file.contains(part))
        };
        let mut message = shown(cache, &messages::condense(&log, is_ours));
        if self.spec.kernel == Kernel::Compute {
            message += &messages::missing_includes(&message, API);
        }
        self.spec.compile_error(cache, message)
    }
}

/// Replaces the `-x LANGUAGE FILE` among the arguments.
fn replace_source(arguments: &mut Vec<OsString>, language: &str, file: &Path) {
    if let Some(flag) = arguments.iter().rposition(|argument| argument == "-x") {
        arguments.splice(flag + 1..flag + 3, [language.into(), file.into()]);
    }
}
