//! Works out which paths a compile depends on, so that a later load needs no compiler to know
//! whether its product still holds.
//!
//! g++ lists the files that it read. A new file can change the result too, by hiding a header or by
//! answering a `__has_include`. So each file that was read is scanned for the names that it looks
//! for, and every place where such a name could be found is an input as well.

use std::{
    ffi::OsString,
    fs,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use komorebi_device::{
    Inputs,
    cpp::includes::{self, Include, Scan},
};

/// Flags that take a word after them, unless it is joined on.
const WITH_OPERAND: [&str; 9] =
    ["-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "--param"];
/// The starts of other flags that make the compiler read no file, and the exceptions among them.
const HARMLESS: [&str; 9] = ["-W", "-w", "-g", "-O", "-f", "-m", "-std=", "-pedantic", "-pipe"];
const EXCEPTIONS: [&str; 9] = [
    "-Wa,",
    "-Wl,",
    "-Wp,",
    "-wrapper",
    "-fplugin",
    "-fprofile",
    "-fauto-profile",
    "-fbranch-probabilities",
    "-fmodule",
];

/// What is known of the files that a compile used.
#[derive(Debug)]
pub enum Known {
    /// The product holds for as long as these stay as they are.
    All(Inputs),
    /// A macro names a header, so only the preprocessor can tell whether there are more.
    UpToMacros(Inputs),
    /// The compiler read files that it does not list.
    Nothing,
}

/// Whether the user's flags make the compiler read only what it lists. A flag file (`@flags`), a
/// library or a plugin does not, and nor may a flag that is not known here.
pub fn reads_only_headers(flags: &[OsString]) -> bool {
    let mut words = flags.iter().map(|word| word.to_string_lossy());
    while let Some(word) = words.next() {
        let is = |starts: &[&str]| starts.iter().any(|start| word.starts_with(start));
        if WITH_OPERAND.contains(&&*word) {
            words.next();
        } else if !is(&WITH_OPERAND) && (!is(&HARMLESS) || is(&EXCEPTIONS)) {
            return false;
        }
    }
    true
}

/// The folders in which `g++ -v` says that it searches, and those that it would if they existed.
pub fn searched_folders(verbose: &[u8]) -> Vec<PathBuf> {
    let (mut folders, mut in_list) = (Vec::new(), false);
    for line in verbose.split(|&byte| byte == b'\n') {
        in_list = line.ends_with(b"search starts here:") || (in_list && line.starts_with(b" "));
        let quoted = || line.strip_prefix(b"ignoring ")?.splitn(2, |&byte| byte == b'"').nth(1);
        let folder = if in_list {
            line.strip_prefix(b" ")
        } else {
            quoted().and_then(|it| it.strip_suffix(b"\""))
        };
        folders.extend(folder.map(|folder| PathBuf::from(OsString::from_vec(folder.into()))));
    }
    folders
}

/// The inputs of a compile with these arguments, which wrote this Make rule. `folders` are all those
/// that it searches for headers.
pub fn find(rule: &[u8], arguments: &[OsString], folders: &[PathBuf]) -> Known {
    let mut inputs =
        Inputs { used: prerequisites(rule).into_iter().collect(), ..Inputs::default() };
    let mut scans = vec![(PathBuf::from("command line"), scan_arguments(arguments))];
    for file in &inputs.used {
        match fs::metadata(file).is_ok_and(|found| found.is_file()).then(|| fs::read(file)) {
            Some(Ok(text)) => scans.push((file.clone(), includes::scan(&text))),
            _ => return Known::Nothing,
        }
    }
    for (file, scan) in &scans {
        for include in &scan.includes {
            let places = include.places(file, folders);
            if include.tested {
                // Only its folder shows that a file was deleted while the compiler ran.
                let parents = places.iter().filter_map(|place| place.parent());
                inputs.used.extend(parents.filter(|parent| parent.is_dir()).map(Path::to_owned));
            }
            inputs.places.extend(places);
        }
    }
    if scans.iter().any(|(_, scan)| scan.assembles_files) {
        Known::Nothing
    } else if scans.iter().any(|(_, scan)| scan.computed) {
        Known::UpToMacros(inputs)
    } else {
        Known::All(inputs)
    }
}

/// What the command line includes, itself or through the macros that it defines.
fn scan_arguments(arguments: &[OsString]) -> Scan {
    let mut text = b"#include <stdc-predef.h>\n".to_vec();
    let mut forced = Vec::new();
    let mut words = arguments.iter().map(|word| word.as_bytes());
    while let Some(word) = words.next() {
        let mut operand = |flag: &[u8]| match word.strip_prefix(flag)? {
            [] => words.next(),
            joined => Some(joined),
        };
        if let Some(definition) = operand(b"-D") {
            text.extend([b"#define ", definition, b"\n"].concat());
        } else if let Some(name) = operand(b"-include").or_else(|| operand(b"-imacros")) {
            let name = OsString::from_vec(name.into()).into();
            forced.push(Include { name, quoted: true, tested: false });
        }
    }
    let mut scan = includes::scan(&text);
    scan.includes.extend(forced);
    scan
}

/// The prerequisites in a Make rule from `g++ -MD -MT kernel`.
fn prerequisites(rule: &[u8]) -> Vec<PathBuf> {
    let mut paths = vec![Vec::new()];
    let rule = rule.strip_suffix(b"\n").unwrap_or(rule);
    let mut rest = rule.strip_prefix(b"kernel:").unwrap_or(rule);
    while let [byte, tail @ ..] = rest {
        let path = paths.last_mut().expect("never empty");
        let backslashes = rest.iter().take_while(|&&byte| byte == b'\\').count();
        rest = match (byte, &rest[backslashes..]) {
            // A rule goes on after a lone backslash. Any other line break is part of a name.
            (b'\\', [b'\n', tail @ ..]) if path.is_empty() => tail,
            // g++ escapes a blank, and doubles the backslashes before it.
            (b'\\', [blank @ (b' ' | b'\t'), tail @ ..]) => {
                path.extend(&rest[..backslashes / 2]);
                path.push(*blank);
                tail
            }
            (b'\\', _) if tail.starts_with(b"#") => tail,
            (b'$', [b'$', b'$', tail @ ..]) => {
                path.push(b'$');
                tail
            }
            (b' ', _) => {
                paths.push(Vec::new());
                tail
            }
            _ => {
                path.push(*byte);
                tail
            }
        };
    }
    let paths = paths.into_iter().filter(|path| !path.is_empty());
    paths.map(|path| OsString::from_vec(path).into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_names_and_continued_lines_are_read_back() {
        let rule =
            "kernel: /my\\ é.cpp \\\n /a$$b/c\\#.h /x\\y.h /e\\\\\\ e/f.h /n\nl/g.h /h\\\\#\n";
        let names = ["/my é.cpp", "/a$b/c#.h", "/x\\y.h", "/e\\ e/f.h", "/n\nl/g.h", "/h\\#"];
        assert_eq!(prerequisites(rule.as_bytes()), names.map(PathBuf::from));
    }

    #[test]
    fn flags_that_read_other_files_than_headers_are_told_apart() {
        let known =
            |flags: &str| reads_only_headers(&Vec::from_iter(flags.split(' ').map(Into::into)));
        assert!(known("-Wall -Werror -g3 -isystem inc -Iinc -D A=1 -fno-inline -march=native"));
        for flags in ["@flags", "-Wall extra.o", "-Wl,-T,script", "-specs=file", "-fplugin=p.so"] {
            assert!(!known(flags), "{flags}");
        }
    }
}
