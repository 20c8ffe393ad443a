//! Reading a compiler's log: the warnings that concern a kernel's author, and mangled names.

use std::{env, fs, path::Path};

use crate::{Cache, Code, Kernel, Label, Report, Site, cpp::decode_source, shown};

/// How the labels of the SDK's own unpacked sources start.
const OURS: [&str; 5] = [
    "device-kernels/",
    "komorebi-cuda/include/",
    "komorebi-emulator/include/",
    "komorebi-generated/",
    "komorebi-metal/",
];
/// A card's pointers have 32 bits, so its kernels cast them to words and back.
const POINTER_CASTS: [&str; 2] = ["loses precision [-fpermissive]", "[-Wint-to-pointer-cast]"];
/// One mistake in a macro can give thousands.
const MAX_WARNINGS: usize = 50;

/// The warnings in a log of GCC's form that lie in the user's own files. They are labelled as being
/// about this kernel on this core.
pub fn compiler_warnings(cache: &Cache, log: &str, core: u32, kernel: Kernel) -> Vec<Report> {
    let report = |line: &str| {
        let (place, text) = line.split_once(": warning")?;
        // NVRTC numbers its warnings: `warning #69-D: text`.
        let text = text.split_once(": ")?.1;
        if POINTER_CASTS.iter().any(|cast| text.ends_with(cast)) {
            return None;
        }
        let mut report = Report::new(Code::CompilerWarning, shown(cache, text));
        // The linker and the command line have no lines.
        if let Some((file, line, column)) = split_place(place) {
            let name = shown(cache, file);
            let ours = OURS.iter().any(|start| name.starts_with(start));
            if ours || file.starts_with("/usr/include/") || file.contains("/include/c++/") {
                return None;
            }
            let site = Site::read(cache, Path::new(file), line, column);
            let text = format!("in the {kernel} kernel");
            report.labels.push(Label::new(core, kernel, Some(site), text));
        }
        Some(report)
    };
    // Lines of the source are quoted with an indent.
    log.lines()
        .filter(|line| !line.starts_with(' '))
        .filter_map(report)
        .take(MAX_WARNINGS)
        .collect()
}

impl Site {
    /// A place in a file on disk, which is named relative to the current folder if it lies there.
    #[doc(hidden)]
    pub fn read(cache: &Cache, file: &Path, line: u32, column: u32) -> Self {
        let (source, _) = decode_source(&fs::read(file).unwrap_or_default());
        let text = source.lines().nth(line.max(1) as usize - 1);
        let name = shown(cache, &file.to_string_lossy());
        let here = env::current_dir().ok().filter(|here| here.parent().is_some());
        let near = here.and_then(|here| Path::new(&name).strip_prefix(here).ok());
        let name = near.map_or_else(|| name.clone(), |near| near.display().to_string());
        Self::new(name, line, column, text.unwrap_or_default().into())
    }
}

/// Splits `file:line:column` or `file:line`.
fn split_place(place: &str) -> Option<(&str, u32, u32)> {
    fn last_number(text: &str) -> Option<(&str, u32)> {
        text.rsplit_once(':').and_then(|(rest, number)| Some((rest, number.parse().ok()?)))
    }
    let (rest, last) = last_number(place)?;
    Some(last_number(rest).map_or((rest, last, 0), |(file, line)| (file, line, last)))
}

/// The C++ name of a symbol, without a function's parameters.
pub fn demangle(symbol: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    // A plain name such as `f` would be taken for the code of a type.
    let parsed = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    parsed.and_then(|it| it.demangle_with_options(&options).ok()).unwrap_or_else(|| symbol.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_users_own_warnings_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path()).unwrap();
        let unpack = |label| cache.unpack(label, &[("a.h", "\nchar c = 300;")]).unwrap();
        let (ours, theirs) = (unpack("device-kernels/include"), unpack("kernels"));
        let (ours, theirs) = (ours.display(), theirs.display());
        let log = format!(
            "{ours}/a.h:2:1: warning: ours [-Wall]
{theirs}/a.h:2:10: warning: too large [-Woverflow]
    2 | // a.h:1:1: warning: quoted
{theirs}/a.h:2:1: warning: cast from 'int*' to 'uint32_t' loses precision [-fpermissive]
{theirs}/a.h:2: warning #69-D: truncated
<command-line>: warning: \"N\" redefined"
        );
        let found = compiler_warnings(&cache, &log, 0, Kernel::Reader);
        let titles: Vec<_> = found.iter().map(|report| &*report.title).collect();
        assert_eq!(titles, ["too large [-Woverflow]", "truncated", "\"N\" redefined"]);
        let site = Site::new("kernels/a.h".into(), 2, 10, "char c = 300;".into());
        assert_eq!(found[0].labels[0].site, Some(site));
    }

    #[test]
    fn symbols_get_their_names_in_the_source() {
        let names = ["_ZN2km3farEj", "_ZL5table", "f"].map(demangle);
        assert_eq!(names, ["km::far", "table", "f"]);
    }
}
