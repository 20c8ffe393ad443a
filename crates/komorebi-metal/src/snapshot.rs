//! Copies a kernel and the headers that it reaches into one folder, named after their content.
//!
//! tt-metal splits include folders at spaces, and within a process never notices that a file has
//! changed. The compiler sees only the snapshot, so nothing can go stale: its includes name its own
//! files, its defines are in its first file, and any edit gives it another path. `#line` keeps
//! diagnostics on the author's files. An include that is not found is left to tt-metal's headers.

use std::{
    collections::HashMap,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
};

use komorebi_device::{
    DeviceError, KernelSpec,
    cpp::{
        self,
        includes::{Mention, mentions},
    },
};

/// Names and texts. The first is the one to compile.
pub(crate) type Files = Vec<(String, String)>;

/// tt-metal's header of named arguments, and ours that includes it and declares the names.
const NAMES: (&str, &str) = ("experimental/kernel_args.h", "komorebi/names.h");

/// A string is an error in an `#if`, and the compiler's message quotes it.
const NAMED_BY_A_MACRO: &str = "\"the metal target cannot follow a macro to a header: write the \
    header's name here, or give the macro as one of the program's defines\"";

/// The folders that includes are looked up in, besides a kernel's own.
pub(crate) struct Headers<'a> {
    /// This target's own headers.
    pub own: &'a Path,
    /// tt-metal's kernel headers. The SDK has its own versions of some, for the other targets.
    pub tt_metal: &'a Path,
}

/// `declarations` are those of the names that the program gave.
pub(crate) fn take(
    spec: &KernelSpec,
    declarations: &str,
    headers: &Headers,
) -> Result<Files, DeviceError> {
    let mut copier = Copier { spec, headers, found: Vec::new(), numbers: HashMap::new() };
    let kernel = copier.name_of(&spec.source);
    let prelude = copier.name_of(&headers.own.join("komorebi/prelude.h"));
    // An author's defines could upset tt-metal's headers, so they come after the prelude.
    let mut entry = format!("#include {prelude}\n#define KM_DECLARATIONS {declarations}\n");
    for (name, value) in &spec.defines {
        // The comment keeps a final backslash from joining the next line.
        let _ = writeln!(entry, "#define {name} {value} /**/");
    }
    let _ = writeln!(entry, "#include {kernel}");
    if let Some(epilogue) = &spec.epilogue {
        let _ = writeln!(entry, "#include {}", copier.name_of(epilogue));
    }
    let mut files = vec![(String::new(), entry)];
    while let Some(path) = copier.found.get(files.len() - 1).cloned() {
        files.push((copy_name(files.len() - 1), copier.copy(&path)?));
    }
    Ok(files)
}

fn copy_name(number: usize) -> String {
    format!("komorebi_copy_{number}.h")
}

struct Copier<'a> {
    spec: &'a KernelSpec,
    headers: &'a Headers<'a>,
    found: Vec<PathBuf>,
    /// Places in `found`, by canonical path, so that `#pragma once` keeps its meaning.
    numbers: HashMap<PathBuf, usize>,
}

impl Copier<'_> {
    /// The name of the file's copy, in quotes.
    fn name_of(&mut self, path: &Path) -> String {
        let canonical = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let number = *self.numbers.entry(canonical).or_insert_with(|| {
            self.found.push(path.to_owned());
            self.found.len() - 1
        });
        format!("\"{}\"", copy_name(number))
    }

    fn copy(&mut self, path: &Path) -> Result<String, DeviceError> {
        let bytes = fs::read(path).map_err(DeviceError::io(format!("read {}", path.display())))?;
        let text = source_text(&bytes);
        let (mut copy, mut done) = (format!("#line 1 \"{}\"\n", escaped(path)), 0);
        for Mention { keyword, operand } in mentions(&text) {
            let (new_keyword, new_operand) =
                self.redirected(&text[keyword.clone()], &text[operand.clone()], path);
            let between = &text[keyword.end..operand.start];
            copy.extend([&text[done..keyword.start], new_keyword, between, &new_operand]);
            done = operand.end;
        }
        Ok(copy + &text[done..] + "\n")
    }

    /// The keyword and the operand that reach the header's copy.
    fn redirected<'k>(
        &mut self,
        keyword: &'k str,
        operand: &str,
        includer: &Path,
    ) -> (&'k str, String) {
        let defined = self.spec.defines.iter().rfind(|(name, _)| name == operand);
        let operand = defined.map_or(operand, |(_, value)| value.trim());
        let plain_keyword = keyword.trim_end_matches("_next");
        let quoted = operand.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let Some(name) = quoted.or_else(|| operand.strip_prefix('<')?.strip_suffix('>')) else {
            // Any other macro could name a file that has no copy, so either use fails to compile.
            return match plain_keyword {
                "include" => ("error", format!(" {NAMED_BY_A_MACRO}")),
                _ => (NAMED_BY_A_MACRO, String::new()),
            };
        };
        let listed = self.spec.include_dirs.iter().map(PathBuf::as_path);
        let mut folders: Vec<&Path> = listed.chain([self.headers.own]).collect();
        let is_tt_metals = ["api/", "experimental/"].iter().any(|start| name.starts_with(start))
            && self.headers.tt_metal.join(name).is_file();
        if is_tt_metals {
            folders.clear();
        }
        if keyword != plain_keyword {
            let current = folders.iter().rposition(|folder| includer.starts_with(folder));
            folders.drain(..current.map_or(0, |current| current + 1));
        } else if quoted.is_some() {
            folders.splice(..0, includer.parent());
        }
        let names = (name == NAMES.0 && !includer.starts_with(self.headers.own))
            .then(|| self.headers.own.join(NAMES.1));
        let found = folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
        (plain_keyword, found.or(names).map_or(operand.to_owned(), |path| self.name_of(&path)))
    }
}

/// A file as the compiler reads it. A byte that is not UTF-8 becomes an escape, which means the same
/// in a literal and does no harm in a comment.
fn source_text(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|byte| format!("\\{byte:03o}")));
    }
    cpp::normalize(&text)
}

/// A path as the inside of a C string.
fn escaped(path: &Path) -> String {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    path.as_os_str().as_encoded_bytes().iter().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use komorebi_device::Kernel;

    use super::*;

    /// The copies of `k.cpp` and of what it reaches, without their `#line`, with `@` for the start
    /// of a copy's name.
    fn copies(files: &[(&str, &[u8])]) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        for (name, text) in files.iter().chain(&[("own/komorebi/prelude.h", &b""[..])]) {
            fs::create_dir_all(at(name).parent().unwrap()).unwrap();
            fs::write(at(name), text).unwrap();
        }
        let spec = KernelSpec {
            include_dirs: vec![at("first"), at("second")],
            defines: vec![("CHOSEN".into(), "<c.h>".into())],
            ..KernelSpec::new(Kernel::Reader, at("k.cpp"), std::time::Duration::MAX)
        };
        let headers = Headers { own: &at("own"), tt_metal: &at("tt") };
        let mut files = take(&spec, "", &headers).unwrap();
        files.remove(2); // the prelude
        let body =
            |text: &str| text.split_once('\n').unwrap().1.trim_end().replace("komorebi_copy_", "@");
        files[1..].iter().map(|(_, text)| body(text)).collect()
    }

    #[test]
    fn includes_are_found_as_a_compiler_finds_them_and_each_file_is_copied_once() {
        let found = copies(&[
            (
                "k.cpp",
                b" # include\"a.h\" // own\n#include <a.h>\n#include CHOSEN\n#include <stdint.h>",
            ),
            ("a.h", b"#include \"first/../a.h\""),
            ("first/a.h", b"#include_next <a.h>"),
            ("first/c.h", b"#include OTHER"),
            ("second/a.h", b"int second;"),
        ]);
        let kernel =
            " # include\"@2.h\" // own\n#include \"@3.h\"\n#include \"@4.h\"\n#include <stdint.h>";
        assert_eq!(found[..3], [kernel, "#include \"@2.h\"", "#include \"@5.h\""]);
        assert!(found[3].starts_with("#error"), "{}", found[3]);
        assert_eq!(found[4], "int second;");
    }

    #[test]
    fn a_test_for_a_header_follows_whether_it_exists() {
        let kernel = ("k.cpp", &b"#if __has_include(\"local.h\")"[..]);
        assert_eq!(copies(&[kernel]), ["#if __has_include(\"local.h\")"]);
        assert_eq!(copies(&[kernel, ("second/local.h", b"")]), ["#if __has_include(\"@2.h\")", ""]);
    }

    #[test]
    fn tt_metals_own_headers_win_over_the_sdks_versions_of_them() {
        let found = copies(&[
            ("k.cpp", b"#include \"api/noc.h\"\n#include <api/mine.h>\n#include <experimental/kernel_args.h>"),
            ("tt/api/noc.h", b""),
            ("tt/experimental/kernel_args.h", b""),
            ("first/api/noc.h", b"the SDK's"),
            ("first/api/mine.h", b"mine"),
            ("own/komorebi/names.h", b"#include \"experimental/kernel_args.h\""),
        ]);
        let kernel = "#include \"api/noc.h\"\n#include \"@2.h\"\n#include \"@3.h\"";
        assert_eq!(found, [kernel, "mine", "#include \"experimental/kernel_args.h\""]);
    }

    #[test]
    fn a_byte_order_mark_other_line_ends_and_latin_1_change_no_meaning() {
        let kernel =
            b"\xEF\xBB\xBF#include \"a.h\"\r\n// caf\xE9\r#include \"a.h\"\rchar c = '\xE9';";
        let wanted = "#include \"@2.h\"\n// caf\\351\n#include \"@2.h\"\nchar c = '\\351';";
        assert_eq!(copies(&[("k.cpp", kernel), ("a.h", b"")])[0], wanted);
    }

    #[test]
    fn a_path_stays_text_in_a_line_directive() {
        assert_eq!(escaped(Path::new("/a \"b\"\n\\é")), r"/a \042b\042\012\134\303\251");
    }
}
