//! Copies a kernel and the headers that it reaches into one folder, named after their content.
//!
//! tt-metal takes no include folders, puts defines on a shell's command line, and never notices
//! that a file has changed. A snapshot needs none of the three: its includes name its own files,
//! its defines are in its first file, and an edit gives it another path. `#line` keeps diagnostics
//! on the author's files. An include that is not found is left for tt-metal's own headers.

use std::{
    collections::HashMap,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
};

use komorebi_device::{DeviceError, KernelSpec};

/// Names and texts. The first is the one to compile.
pub(crate) type Files = Vec<(String, String)>;

/// `headers` is the folder of this target's own headers.
pub(crate) fn take(spec: &KernelSpec, headers: &Path) -> Result<Files, DeviceError> {
    let mut copier = Copier { spec, headers, found: Vec::new(), numbers: HashMap::new() };
    let kernel = copier.name_of(&spec.source);
    let prelude = copier.name_of(&headers.join("forward/prelude.h"));
    // The prelude needs our own defines, and an author's could upset tt-metal's headers.
    let defines = |ours: bool| {
        let some = spec.defines.iter().filter(|(name, _)| name.starts_with("KM_") == ours);
        // The comment keeps a final backslash from joining the next line.
        some.map(|(name, value)| format!("#define {name} {value} /**/\n"))
            .collect::<Vec<_>>()
            .concat()
    };
    let mut entry = format!("{}#include \"{prelude}\"\n{}", defines(true), defines(false));
    let _ = writeln!(entry, "#include \"{kernel}\"");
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
    headers: &'a Path,
    found: Vec<PathBuf>,
    /// Places in `found`, by canonical path, so that `#pragma once` keeps its meaning.
    numbers: HashMap<PathBuf, usize>,
}

impl Copier<'_> {
    fn name_of(&mut self, path: &Path) -> String {
        let canonical = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        copy_name(*self.numbers.entry(canonical).or_insert_with(|| {
            self.found.push(path.to_owned());
            self.found.len() - 1
        }))
    }

    fn copy(&mut self, path: &Path) -> Result<String, DeviceError> {
        let bytes = fs::read(path).map_err(DeviceError::io(format!("read {}", path.display())))?;
        let mut copy = format!("#line 1 \"{}\"\n", escaped(path));
        for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
            copy += self.redirected(line, path).as_deref().unwrap_or(line);
            copy.push('\n');
        }
        Ok(copy)
    }

    /// The line to put in place of an `#include`, if it needs another.
    fn redirected(&mut self, line: &str, includer: &Path) -> Option<String> {
        let operand = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
        let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        if operand.starts_with(in_word) {
            return None;
        }
        let mut operand = operand.trim_start();
        let (word, mut rest) =
            operand.split_at(operand.find(|c| !in_word(c)).unwrap_or(operand.len()));
        let is_macro = !word.is_empty();
        if is_macro {
            let Some((_, value)) = self.spec.defines.iter().rfind(|(name, _)| name == word) else {
                let why =
                    "on the metal target an include names a file or one of the program's defines";
                return Some(format!("#error \"{why}\""));
            };
            operand = value.trim();
        }
        let quoted = operand.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let (name, after) = quoted.or_else(|| operand.strip_prefix('<')?.split_once('>'))?;
        if !is_macro {
            rest = after;
        }
        let own = includer.parent().filter(|_| quoted.is_some());
        let listed = self.spec.include_dirs.iter().map(PathBuf::as_path);
        let mut folders = own.into_iter().chain(listed).chain([self.headers]);
        let path = folders.find_map(|folder| Some(folder.join(name)).filter(|p| p.is_file()))?;
        Some(format!("#include \"{}\"{rest}", self.name_of(&path)))
    }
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

    fn reader(folder: &Path, files: &[(&str, &str)]) -> KernelSpec {
        for (name, text) in files {
            fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            fs::write(folder.join(name), text).unwrap();
        }
        KernelSpec {
            kernel: Kernel::Reader,
            source: folder.join(files[0].0),
            include_dirs: vec![folder.join("listed")],
            defines: vec![("CHOSEN".into(), "<c.h>".into())],
            compile_args: Vec::new(),
            args: Vec::new(),
            epilogue: None,
            compile_timeout: std::time::Duration::MAX,
            optimization: None,
            runtime: false,
        }
    }

    fn bodies(spec: &KernelSpec) -> Vec<String> {
        let mut files = take(spec, spec.source.parent().unwrap()).unwrap();
        files.remove(2); // the prelude
        files[1..].iter().map(|(_, text)| text.split_once('\n').unwrap().1.to_owned()).collect()
    }

    #[test]
    fn includes_are_found_as_a_compiler_finds_them_and_each_file_is_copied_once() {
        let folder = tempfile::tempdir().unwrap();
        let kernel =
            " # include\"a.h\" // own\n#include <a.h>\n#include CHOSEN\n#include <stdint.h>";
        let files = [
            ("k.cpp", kernel),
            ("a.h", "#include \"listed/../a.h\""),
            ("listed/a.h", "int listed;"),
            ("listed/c.h", "#include OTHER"),
            ("forward/prelude.h", ""),
        ];
        let copies = bodies(&reader(folder.path(), &files));
        let include = |number| format!("#include \"{}\"", copy_name(number));
        let wanted =
            format!("{} // own\n{}\n{}\n#include <stdint.h>\n", include(2), include(3), include(4));
        assert_eq!(copies[..3], [wanted, include(2) + "\n", "int listed;\n".to_owned()]);
        assert!(copies[3].starts_with("#error"), "{}", copies[3]);
    }

    #[test]
    fn a_path_stays_text_in_a_line_directive() {
        assert_eq!(escaped(Path::new("/a \"b\"\n\\é")), r"/a \042b\042\012\134\303\251");
    }
}
