//! Finds the files that C or C++ source may include, without running a preprocessor.
//!
//! The scan ignores `#if`, so it finds every file that a compiler could look for, and usually a few
//! more. Where a macro decides the name, it says so instead of guessing.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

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

/// Scans source text.
pub fn scan(text: &[u8]) -> Scan {
    let text = joined_lines(text.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(text));
    let (mut lexer, mut found) = (Lexer { text: &text, at: 0 }, Scan::default());
    // The first two tokens of the line, and the latest two.
    let (mut line, mut latest): (Vec<&[u8]>, [&[u8]; 2]) = (Vec::new(), [b""; 2]);
    while let Some(token) = lexer.token() {
        match (&line[..], token) {
            (_, b"\n") => {
                line.clear();
                continue;
            }
            ([b"#" | b"%:"], b"include" | b"include_next" | b"import") => {
                found.add(lexer.header_name(false));
            }
            // `#embed` has a search path of its own.
            ([b"#" | b"%:"], b"embed") | (_, b"__has_embed") => found.computed = true,
            (_, b"__has_include" | b"__has_include_next") => {
                let asks_for_support =
                    matches!(latest, [_, b"defined" | b"ifdef" | b"ifndef"] | [b"defined", b"("]);
                if !asks_for_support {
                    let opens = lexer.clone().token() == Some(b"(") && lexer.token().is_some();
                    let name = lexer.header_name(true).filter(|_| opens);
                    // In a macro, a quoted name is looked for beside whichever file expands it.
                    let in_macro = matches!(line[..], [_, b"define"]);
                    found.add(name.filter(|name| !(name.quoted && in_macro)));
                }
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
    found
}

impl Scan {
    fn add(&mut self, include: Option<Include>) {
        self.computed |= include.is_none();
        self.includes.extend(include);
    }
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
        // Through `..` one file has endless paths. A link's includes start beside the link.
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

#[derive(Clone)]
struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Lexer<'a> {
    /// Moves past the next `end`, or to the end of the text.
    fn pass(&mut self, end: &[u8]) {
        while self.at < self.text.len()
            && !(self.text[self.at] == end[0] && self.text[self.at..].starts_with(end))
        {
            self.at += 1;
        }
        self.at = self.text.len().min(self.at + end.len());
    }

    /// Moves past spaces and comments, but not past the end of a line.
    fn skip_blanks(&mut self) {
        while self.at < self.text.len() {
            match self.text[self.at] {
                b' ' | b'\t' | 0 | 0x0B | 0x0C => self.at += 1,
                b'/' if self.text[self.at..].starts_with(b"/*") => {
                    self.at += 2;
                    self.pass(b"*/");
                }
                b'/' if self.text[self.at..].starts_with(b"//") => {
                    self.pass(b"\n");
                    self.at -= usize::from(self.text[self.at - 1] == b'\n');
                }
                _ => break,
            }
        }
    }

    /// The next word, number, literal, end of a line or punctuation mark.
    fn token(&mut self) -> Option<&'a [u8]> {
        self.skip_blanks();
        let (text, start) = (self.text, self.at);
        let first = *text.get(start)?;
        self.at += 1;
        match first {
            b'"' | b'\'' => {
                while self.at < text.len() && text[self.at] != b'\n' {
                    let byte = text[self.at];
                    self.at = text.len().min(self.at + if byte == b'\\' { 2 } else { 1 });
                    if byte == first {
                        break;
                    }
                }
            }
            b'%' if text.get(self.at) == Some(&b':') => self.at += 1,
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | 0x80.. => {
                while self.at < text.len() {
                    match text[self.at] {
                        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | 0x80.. => {}
                        b'\'' | b'.' if first.is_ascii_digit() => {}
                        _ => break,
                    }
                    self.at += 1;
                }
                if matches!(&text[start..self.at], b"R" | b"LR" | b"uR" | b"UR" | b"u8R")
                    && let [b'"', rest @ ..] = &text[self.at..]
                    && let Some(length) = rest.iter().take(17).position(|&byte| byte == b'(')
                {
                    self.at += length + 2;
                    self.pass(&[b")", &rest[..length], b"\""].concat());
                }
            }
            _ => {}
        }
        Some(&text[start..self.at])
    }

    /// Takes `"name"` or `<name>`, in which nothing is an escape or a comment.
    fn header_name(&mut self, tested: bool) -> Option<Include> {
        self.skip_blanks();
        let (close, rest) = match &self.text[self.at..] {
            [b'"', rest @ ..] => (b'"', rest),
            [b'<', rest @ ..] => (b'>', rest),
            _ => return None,
        };
        let length = rest.iter().take_while(|&&byte| byte != b'\n').position(|&b| b == close)?;
        self.at += length + 2;
        let name = OsStr::from_bytes(&rest[..length]).into();
        Some(Include { name, quoted: close == b'"', tested })
    }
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

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..Default::default() })]

        #[test]
        fn no_text_makes_the_scan_panic_or_miss_a_first_line(
            text in r#"(#include|__has_include|R"|%:|/\*|\*/|é|[ ()<>'"\\/\r\na1]){0,30}"#,
        ) {
            let found = scan(format!("#include <first>\n{text}").as_bytes());
            prop_assert_eq!(&found.includes[0].name, Path::new("first"));
        }
    }
}
