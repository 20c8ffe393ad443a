//! Reports about kernels, in the style of rustc.

use std::{fmt, ops::Range};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use komorebi_faults::{Code, Kind};

/// A place in a kernel's source, in a [`Label`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Site {
    /// The file, as its author knows it.
    pub file: String,
    /// From 1.
    pub line: u32,
    /// From 1, in bytes; 0 if unknown.
    pub column: u32,
    /// The text of the line; empty if the file cannot be read.
    pub text: String,
}

impl Site {
    #[doc(hidden)]
    pub fn new(file: String, line: u32, column: u32, text: String) -> Self {
        Self { file, line, column, text }
    }

    /// The call at the column, or else the whole line. A compiler points at a call's bracket.
    fn span(&self) -> Range<usize> {
        let text = self.text.as_bytes();
        let whole = text.len() - self.text.trim_start().len()..self.text.trim_end().len();
        let open = (self.column as usize).saturating_sub(1);
        if text.get(open) != Some(&b'(') {
            return whole.start.min(whole.end)..whole.end;
        }
        let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.:<>".contains(byte);
        let start = open - text[..open].iter().rev().take_while(|byte| in_name(byte)).count();
        let mut depth = 0;
        let close = text[open..].iter().position(|&byte| {
            depth += i32::from(byte == b'(') - i32::from(byte == b')');
            depth == 0
        });
        start..close.map_or(whole.end, |close| open + close + 1)
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Something that a [`Report`] says about one kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Label {
    /// The core, counted over the whole grid.
    pub core: u32,
    /// The kernel.
    pub kernel: crate::Kernel,
    /// Its line, on a target that can tell.
    pub site: Option<Site>,
    /// What happened there.
    pub text: String,
}

impl Label {
    #[doc(hidden)]
    pub fn new(core: u32, kernel: crate::Kernel, site: Option<Site>, text: String) -> Self {
        Self { core, kernel, site, text }
    }
}

/// What went wrong on the cores, where, and a way out. `Display` gives the whole report.
///
/// `Error::report` gives one, and has an example.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// A stable name for this kind of fault, such as `deadlock`.
    pub code: String,
    /// One line that says what happened.
    pub title: String,
    /// The kernels involved, the most telling first.
    pub labels: Vec<Label>,
    /// Further facts.
    pub notes: Vec<String>,
    /// What to change.
    pub help: Option<String>,
    /// The kernels went on, and may be right.
    pub warning: bool,
}

impl Report {
    #[doc(hidden)]
    pub fn new(code: Code, title: impl Into<String>) -> Self {
        let warning = matches!(code.kind(), Kind::Warning | Kind::Compiler);
        let (code, title) = (code.name().into(), title.into());
        Self { code, title, labels: Vec::new(), notes: Vec::new(), help: None, warning }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = if self.warning { Level::WARNING } else { Level::ERROR };
        let mut group = Group::with_title(level.primary_title(&self.title).id(&self.code));
        let mut unplaced = Vec::new();
        let mut kind = AnnotationKind::Primary;
        for label in &self.labels {
            match &label.site {
                Some(site) if !site.text.is_empty() => {
                    let snippet = Snippet::source(&site.text).line_start(site.line as usize);
                    let mark = kind.span(site.span()).label(&label.text);
                    group = group.element(snippet.path(&site.file).annotation(mark));
                    kind = AnnotationKind::Context;
                }
                Some(site) => unplaced.push(format!("{site}: {}", label.text)),
                None => unplaced.push(label.text.clone()),
            }
        }
        let notes = unplaced.iter().chain(&self.notes).map(|note| Level::NOTE.message(note));
        let help = self.help.iter().map(|help| Level::HELP.message(help));
        f.write_str(&Renderer::plain().term_width(200).render(&[group.elements(notes.chain(help))]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(text: &str, column: u32) -> &str {
        &text[Site::new(String::new(), 1, column, text.to_owned()).span()]
    }

    #[test]
    fn a_call_is_marked_from_its_name_to_its_closing_bracket() {
        assert_eq!(marked("  if (!reader.reserve(f(0), 1)) {", 22), "reader.reserve(f(0), 1)");
        assert_eq!(marked("  km::reduce(compute, ", 13), "km::reduce(compute,");
    }

    #[test]
    fn any_other_column_marks_the_whole_line() {
        for column in [0, 4, 9, 99] {
            assert_eq!(marked("  *é = 1; ", column), "*é = 1;");
        }
        assert_eq!(marked("   ", 1), "");
    }
}
