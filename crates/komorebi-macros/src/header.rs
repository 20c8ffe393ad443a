//! Reads a header of handlers while Rust is being compiled.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
};

use komorebi_device::cpp::{
    handlers::{self, Contents},
    normalize,
};

/// A header, as it reads without a program's macros and include folders.
pub struct Header {
    pub path: PathBuf,
    /// Its lines end in `\n`.
    pub text: String,
    pub contents: Contents,
    /// The files that it includes and that were found.
    included: Vec<PathBuf>,
}

impl Header {
    /// The error names the file, and the line if it has one.
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = handlers::read_file(path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let included = RefCell::new(Vec::new());
        let read = |name: &str| {
            let file = path.parent()?.join(name);
            let text = handlers::read_file(&file).ok()?;
            included.borrow_mut().push(file);
            Some(text)
        };
        let contents = handlers::parse(&text, [], &read)
            .map_err(|(line, problem)| format!("{}:{line}: {problem}", path.display()))?;
        let (text, included) = (normalize(&text), included.into_inner());
        Ok(Self { path: path.into(), text, contents, included })
    }

    /// Items that make cargo build the crate again when one of the files changes.
    pub fn dependencies(&self) -> String {
        let item = |file: &PathBuf| {
            format!("const _: &[u8] = ::core::include_bytes!({:?});", file.to_string_lossy())
        };
        self.included.iter().chain([&self.path]).map(item).collect()
    }

    /// The `//` comments above a line and at its end, as one line of Markdown with no links or HTML.
    pub fn comment(&self, line: usize) -> String {
        let lines = Vec::from_iter(self.text.lines().take(line));
        let Some((own, above)) = lines.split_last() else { return String::new() };
        let above = above.iter().rev().map_while(|line| line.trim_start().strip_prefix("//"));
        let mut comments = Vec::from_iter(above);
        comments.reverse();
        comments.extend(own.split_once("//").map(|(_, comment)| comment));
        let words = comments.iter().flat_map(|it| it.trim_start_matches('/').split_whitespace());
        let (mut text, mut in_code) = (String::new(), false);
        for letter in words.flat_map(|word| [' '].into_iter().chain(word.chars())) {
            in_code ^= letter == '`';
            text.extend((!in_code && "\\[]<*".contains(letter)).then_some('\\'));
            text.push(letter);
        }
        text
    }
}
