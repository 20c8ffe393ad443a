//! What the macros take from a header of handlers.

use std::path::{Path, PathBuf};

use komorebi_device::cpp::handlers::{Contents, File};

pub struct Header {
    pub path: PathBuf,
    pub contents: Contents,
    text: String,
    included: Vec<PathBuf>,
}

impl Header {
    /// The error names the file, and the line if it has one.
    pub fn read(path: &Path) -> Result<Self, String> {
        let File { text, contents, included } = File::read(path)?;
        Ok(Self { path: path.into(), contents, text, included })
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
