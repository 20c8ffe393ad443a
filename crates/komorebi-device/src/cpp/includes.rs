//! Finds the files that C or C++ source may include, without running a preprocessor.
//!
//! The scan ignores `#if`, so it finds every file that a compiler could look for, and usually a few
//! more. Where a macro decides the name, it says so instead of guessing.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs,
    ops::Range,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::lexer::Lexer;

/// The operand of one `#include` or `__has_include`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Include {
    /// The text between the quotes or the angle brackets.
    pub name: PathBuf,
    /// It is in quotes, so the search starts beside the file that names it.
    pub quoted: bool,
    /// It is the operand of `__has_include`, so the file need not be read.
    pub tested: bool,
}

impl Include {
    /// Every path at which a compiler may look for it, when `includer` names it.
    pub fn places(&self, includer: &Path, folders: &[PathBuf]) -> Vec<PathBuf> {
        let beside = includer.parent().filter(|_| self.quoted);
        let folders = beside.into_iter().chain(folders.iter().map(PathBuf::as_path));
        folders.map(|folder| folder.join(&self.name)).collect()
    }
}

/// What one source text includes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scan {
    /// The includes whose names are written out.
    pub includes: Vec<Include>,
    /// A macro decides which file is included or tested for.
    pub computed: bool,
    /// It makes the assembler read a file, which no preprocessor sees.
    pub assembles_files: bool,
}

/// Where a text has an `#include`, a `__has_include` or one of their variants.
#[derive(Clone, Debug)]
pub struct Mention {
    /// The keyword, without a `#`.
    pub keyword: Range<usize>,
    /// `"name"`, `<name>` or the name of a macro.
    pub operand: Range<usize>,
}

/// Scans source text.
pub fn scan(text: &[u8]) -> Scan {
    scan_lines(&joined_lines(text.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(text))).0
}

/// Locates the includes of a [normalized](super::normalize) text, for a caller that rewrites them.
pub fn mentions(text: &str) -> Vec<Mention> {
    scan_lines(text.as_bytes()).1
}

fn scan_lines(text: &[u8]) -> (Scan, Vec<Mention>) {
    let (mut lexer, mut found, mut mentions) = (Lexer::new(text), Scan::default(), Vec::new());
    // The first two tokens of the line, and the latest two.
    let (mut line, mut latest): (Vec<&[u8]>, [&[u8]; 2]) = (Vec::new(), [b""; 2]);
    while let Some(place) = lexer.token() {
        let token = &text[place.start..place.end];
        let mut add = |operand: Option<Range<usize>>, in_macro: bool| {
            match operand.clone().map(|operand| &text[operand]) {
                // In a macro, a quoted name is looked for beside whichever file expands it.
                Some([b'"', ..]) if in_macro => found.computed = true,
                Some([open @ (b'"' | b'<'), name @ .., _]) => found.includes.push(Include {
                    name: OsStr::from_bytes(name).into(),
                    quoted: *open == b'"',
                    tested: token.starts_with(b"__has"),
                }),
                _ => found.computed = true,
            }
            mentions.extend(operand.map(|operand| Mention { keyword: place.clone(), operand }));
        };
        match (&line[..], token) {
            (_, b"\n") => {
                line.clear();
                continue;
            }
            ([b"#" | b"%:"], b"include" | b"include_next" | b"import") => {
                add(lexer.header_name(), false);
            }
            // `#embed` has a search path of its own.
            ([b"#" | b"%:"], b"embed") | (_, b"__has_embed") => found.computed = true,
            (_, b"__has_include" | b"__has_include_next")
                if !matches!(
                    latest,
                    [_, b"defined" | b"ifdef" | b"ifndef"] | [b"defined", b"("]
                ) =>
            {
                let operand = lexer.skip(b'(').then(|| lexer.header_name()).flatten();
                add(operand, matches!(line[..], [_, b"define"]));
            }
            (_, [.., b'"']) => {
                let text = String::from_utf8_lossy(token);
                found.assembles_files |= text.contains(".incbin") || text.contains(".include");
            }
            _ => {}
        }
        if line.len() < 2 {
            line.push(token);
        }
        latest = [latest[1], token];
    }
    (found, mentions)
}

/// The files that a compile may use, found by following every include.
#[derive(Clone, Debug, Default)]
pub struct Reachable {
    /// The files that exist, the sources among them.
    pub files: Vec<PathBuf>,
    /// Every path at which the compiler may look, whether or not a file is there.
    pub places: BTreeSet<PathBuf>,
    /// The compiler may use other files too: a macro names one, or one could not be read.
    pub incomplete: bool,
}

/// Follows the includes of `sources` through `folders`.
pub fn reachable(sources: &[PathBuf], folders: &[PathBuf]) -> Reachable {
    let mut found = Reachable { places: sources.iter().cloned().collect(), ..Reachable::default() };
    let (mut unread, mut seen) = (sources.to_vec(), BTreeSet::new());
    while let Some(file) = unread.pop() {
        // `..` gives one file endlessly many paths, so the folder is made canonical. The file
        // itself is not, since the includes of a symbolic link are looked for beside the link.
        let real = || Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
        if !file.is_file() || !seen.insert(real()) {
            continue;
        }
        let unreadable = Scan { computed: true, ..Scan::default() };
        let scan = fs::read(&file).map_or(unreadable, |text| scan(&text));
        found.incomplete |= scan.computed || scan.assembles_files;
        let places = scan.includes.iter().flat_map(|include| include.places(&file, folders));
        unread.extend(places.filter(|place| found.places.insert(place.clone())));
        found.files.push(file);
    }
    found
}

/// The text with each line ending in `\n`, and lines that end in a backslash joined to the next.
fn joined_lines(text: &[u8]) -> Vec<u8> {
    let (mut joined, mut start, mut at) = (Vec::with_capacity(text.len()), 0, 0);
    while at < text.len() {
        let byte = text[at];
        at += 1;
        if byte == b'\n' || byte == b'\r' {
            let line = text[start..at].trim_ascii_end();
            joined.extend_from_slice(line.strip_suffix(b"\\").unwrap_or(line));
            if !line.ends_with(b"\\") {
                joined.push(b'\n');
            }
            at += usize::from(text[at - 1..].starts_with(b"\r\n"));
            start = at;
        }
    }
    joined.extend_from_slice(&text[start..]);
    joined
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn names(text: &str) -> Vec<String> {
        let found = scan(text.as_bytes());
        assert!(!found.computed, "{text}");
        found.includes.iter().map(|include| include.name.display().to_string()).collect()
    }

    #[test]
    fn an_include_is_found_however_it_is_spelled() {
        for text in [
            "\u{feff}#include \"a.h\"",
            "int x;\r#include <a.h>\r",
            "/* one\ntwo */ # /* */ include /**/ \"a.h\" // why",
            "#inc\\ \r\nlude \\\n\"a.h\"",
            "\x0c%:include_next<a.h>",
            "char c = '\"'; auto s = \"/*\"; int n = 1'000; // don't\n#include \"a.h\"",
            "auto s = R\"x(\" /* )\" )x\";\n#import \"a.h\"",
            "#if defined(__has_include) && __has_include ( \"a.h\" ) // __has_include",
            "#ifdef __has_include\n#define HAS_A __has_include(<a.h>)",
        ] {
            assert_eq!(names(text), ["a.h"], "{text}");
        }
        assert_eq!(names("#if __has_include(<a//b>) || __has_include(\"c\\\")"), ["a//b", "c\\"]);
    }

    #[test]
    fn comments_and_strings_include_nothing() {
        let text =
            "// \\\n#include A\n/*\n#include B */ auto s = R\"(\n#include C\n)\"; include x;";
        assert_eq!(names(text), [""; 0]);
    }

    #[test]
    fn a_name_that_only_a_preprocessor_can_know_is_flagged() {
        for text in [
            "#include NAME",
            "#if __has_include(NAME)",
            "#define HAS(name) __has_include(name)",
            "#define HAS __has_include",
            "#define HAS_A __has_include(\"a.h\")",
        ] {
            assert!(scan(text.as_bytes()).computed, "{text}");
        }
        assert!(scan(br#"asm(".incbin \"table\"");"#).assembles_files);
    }

    #[test]
    fn every_place_of_every_header_is_reached_unless_a_macro_names_one() {
        let folder = tempfile::tempdir().unwrap();
        let (own, other) = (folder.path().join("own"), folder.path().join("other"));
        for folder in [&own, &other] {
            fs::create_dir(folder).unwrap();
        }
        fs::write(own.join("main.cpp"), " #  include \"a.h\"\n").unwrap();
        fs::write(other.join("a.h"), "#include \"../other/a.h\"\n#include <b.h>").unwrap();
        let find = || reachable(&[own.join("main.cpp")], std::slice::from_ref(&other));
        assert_eq!(find().files, [own.join("main.cpp"), other.join("a.h")]);
        assert!(find().places.is_superset(&[own.join("a.h"), other.join("b.h")].into()));
        assert!(!find().incomplete);
        fs::write(other.join("b.h"), "#include NAME").unwrap();
        assert!(find().incomplete);
    }

    #[test]
    fn mentions_locate_every_operand_outside_comments_and_literals() {
        let text = "#include\"a\"\n /* c\n */ # /* c */ include \\\n <b//c>\n#include_next M // x\n\
            #error don't\n#if 1'0 && __has_include ( \"d\\\" ) || __has_include_next(<e>)\n\
            // \\\n#include <x>\n/*\n#include <x>\n*/\nauto s = R\"x()\"\n#include <x>\n)x\";\n\
            \"\\\" __has_include(<x>)\"; '\"';\nx # include <x>\n#ifdef __has_include\n#include <f>";
        let operands: Vec<_> = mentions(text).into_iter().map(|it| &text[it.operand]).collect();
        assert_eq!(operands, ["\"a\"", "<b//c>", "M", "\"d\\\"", "<e>", "<f>"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..Default::default() })]

        #[test]
        fn no_text_makes_the_scan_panic_or_miss_a_first_line(
            text in r#"(#include|__has_include|R"|%:|/\*|\*/|é|[ ()<>'"\\/\r\na1]){0,30}"#,
        ) {
            let found = scan(format!("#include <first>\n{text}").as_bytes());
            prop_assert_eq!(&found.includes[0].name, Path::new("first"));
            let ranges = mentions(&text).into_iter().flat_map(|it| [it.keyword, it.operand]);
            let ends: Vec<_> = ranges.flat_map(|range| [range.start, range.end]).collect();
            prop_assert!(ends.is_sorted() && ends.iter().all(|&end| text.is_char_boundary(end)));
        }
    }
}
