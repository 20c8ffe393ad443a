//! A program's header of handlers, and the assertions by which the compiler confirms their numbers.
//!
//! Each kernel is compiled with an epilogue of assertions, so the numbers are checked as that kernel
//! sees them, on every target and without an extra compile. A header that no kernel includes
//! is compiled by itself.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use komorebi_device::{
    Cache, DeviceError, KernelSpec, ProgramSpec,
    cpp::{
        decode_source,
        handlers::{Declared, Scope},
    },
};

use super::{
    assertions::{static_assert, unless_declared},
    kernels::HANDLERS,
    layouts,
};
use crate::{Kernel, chip::Runtime};

pub(super) const EPILOGUE: &str = "confirm_handlers.cpp";

/// The handlers that a program took from a header.
#[derive(Debug)]
pub(super) struct Header {
    /// Its absolute path. `None` for the `handlers.h` among the kernels' texts.
    pub path: Option<PathBuf>,
    /// Its name in messages.
    pub name: String,
    pub handlers: Vec<Declared>,
    /// The names that the builder was given a number for. The header's own is then not used.
    pub renumbered: BTreeSet<String>,
}

/// What the compiler prints when a handler has another number.
fn failure_text(handler: &Declared) -> String {
    format!("{}{} is not {}.", Scope::prefix(&handler.scopes), handler.constant, handler.number)
}

/// The assertion for one handler, which passes in a kernel that does not declare it.
fn assertion(handler: &Declared) -> String {
    let Declared { constant, number, scopes, .. } = handler;
    let stand_in = format!("[[maybe_unused]] constexpr long long {constant} = {number};");
    let holds = format!("static_cast<long long>({}{constant}) == {number}", Scope::prefix(scopes));
    format!(
        "{}\n{}",
        unless_declared(scopes, stand_in),
        static_assert(&holds, &failure_text(handler))
    )
}

impl Header {
    /// The handlers whose numbers come from the header.
    pub fn numbered(&self) -> impl Iterator<Item = &Declared> {
        self.handlers.iter().filter(|handler| !self.renumbered.contains(&handler.name))
    }

    /// Writes out the assertions, with `last` after them. Returns `None` if there are none.
    pub fn epilogue(&self, cache: &Cache, last: &str) -> Result<Option<PathBuf>, DeviceError> {
        let numbers = String::from_iter(BTreeSet::from_iter(self.numbered().map(assertion)));
        let assertions = numbers + &layouts::assertions(&self.handlers);
        if assertions.is_empty() {
            return Ok(None);
        }
        let quiet = "#pragma GCC diagnostic ignored \"-Wdeprecated-declarations\"";
        let text = format!("{quiet}\n{assertions}{last}");
        Ok(Some(cache.unpack("komorebi-generated", &[(EPILOGUE, text)])?.join(EPILOGUE)))
    }

    /// A program that compiles the header by itself, if none of a program's kernels includes it.
    pub fn alone(
        &self,
        program: &ProgramSpec,
        runtime: &Runtime,
    ) -> Result<Option<ProgramSpec>, DeviceError> {
        let own = || program.kernels.iter().filter(|kernel| kernel.epilogue.is_some());
        let Some(first) = own().next() else { return Ok(None) };
        // The kernels' texts are unpacked into the first of their folders.
        let header = self.path.clone().unwrap_or_else(|| first.include_dirs[0].join(&self.name));
        let real = |path: &Path| fs::canonicalize(path).ok();
        let includes_header = |kernel: &KernelSpec| {
            let files = runtime.users_files(&kernel.source, &kernel.include_dirs);
            files.iter().any(|file| *file == header || real(file) == real(&header))
        };
        if own().any(includes_header) {
            return Ok(None);
        }
        let epilogue = self.epilogue(&runtime.cache, "void kernel_main() {}\n")?;
        let mut kernel = KernelSpec { source: header.clone(), epilogue, ..first.clone() };
        if let (text, true) = decode_source(&fs::read(&header).unwrap_or_default()) {
            kernel.source = runtime.cache.unpack("", &[(HANDLERS, text)])?.join(HANDLERS);
            kernel.include_dirs.splice(..0, header.parent().map(Path::to_owned));
        }
        Ok(Some(ProgramSpec { kernels: vec![kernel], ..program.clone() }))
    }

    /// Says which handler the compiler disagrees about, if its message is one of the assertions'.
    pub fn disagreement(&self, kernel: Kernel, message: &str) -> Option<String> {
        let Some(handler) = self.numbered().find(|&it| message.contains(&failure_text(it))) else {
            return layouts::disagreement(&self.name, &self.handlers, kernel, message);
        };
        let Declared { name, constant, line, number, .. } = handler;
        Some(format!(
            "{}:{line}: handler `{name}` was read as {number}, but the C++ compiler gives `{constant}` \
             another value in the {kernel} kernel; write it as a plain number outside any #if, or \
             give the program the macros that decide it. If the header has been edited since the \
             program was built, build it again",
            self.name
        ))
    }

    /// The problem to report if the assertions themselves do not compile.
    pub fn unconfirmed(&self, message: &str) -> String {
        format!(
            "the C++ compiler cannot confirm the handlers of {}; make each number a `constexpr` or an \
             enumerator and give each struct the same fields in all kernels, in a header \
             that compiles by itself and is included outside any braces:\n{message}",
            self.name
        )
    }
}
