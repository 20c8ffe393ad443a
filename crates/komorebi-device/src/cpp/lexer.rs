//! Splits C++ text into tokens.
//!
//! A compile that misses the cache scans every system header with this, also in an unoptimised
//! build. That is why it uses plain loops over bytes.

use std::ops::Range;

/// What is wrong with a source file in UTF-16.
pub const UTF_16: &str = "it is in UTF-16, which a C++ compiler cannot read; save it as UTF-8";

/// The text of a source file without its byte-order mark, and whether it was in UTF-16, which no
/// compiler reads.
pub fn decode_source(bytes: &[u8]) -> (String, bool) {
    let (text, encoding, _) = encoding_rs::UTF_8.decode(bytes);
    (text.into_owned(), encoding != encoding_rs::UTF_8 || bytes.contains(&0))
}

/// The text without a byte-order mark, and with every line ending in `\n`.
pub fn normalize(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Whether a token is an identifier or a keyword.
pub fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_') && !token.ends_with('"')
}

/// The place of the bracket that closes one just before `tokens`, or their end.
pub fn closing(tokens: &[&str]) -> usize {
    let mut depth = 1_usize;
    let closes = tokens.iter().position(|token| {
        match *token {
            "(" | "{" | "[" => depth += 1,
            ")" | "}" | "]" => depth -= 1,
            _ => {}
        }
        depth == 0
    });
    closes.unwrap_or(tokens.len())
}

/// How many tokens the attribute at the start of `tokens` has, if there is one.
pub fn attribute(tokens: &[&str]) -> Option<usize> {
    let length = match tokens {
        ["[", "[", ..] => closing(&tokens[1..]) + 2,
        ["__attribute__" | "alignas", "(", rest @ ..] => closing(rest) + 3,
        _ => return None,
    };
    Some(length.min(tokens.len()))
}

/// A position in a text whose lines end in `\n`. Tokens are returned as ranges of that text.
pub struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    /// Moves past the next `end`, or to the end of the text.
    fn pass(&mut self, end: &[u8]) {
        while self.at < self.text.len()
            && !(self.text[self.at] == end[0] && self.text[self.at..].starts_with(end))
        {
            self.at += 1;
        }
        self.at = self.text.len().min(self.at + end.len());
    }

    /// Moves past spaces, comments and line continuations, but not past the end of a line.
    fn skip_blanks(&mut self) {
        while self.at < self.text.len() {
            let rest = &self.text[self.at..];
            match rest {
                [b' ' | b'\t' | 0 | 0x0B | 0x0C, ..] => self.at += 1,
                [b'\\', ..] if first_line(rest).trim_ascii_end() == b"\\" => self.pass(b"\n"),
                [b'/', b'*', ..] => {
                    self.at += 2;
                    self.pass(b"*/");
                }
                [b'/', b'/', ..] => {
                    while first_line(&self.text[self.at..]).trim_ascii_end().ends_with(b"\\") {
                        self.pass(b"\n");
                    }
                    self.at += first_line(&self.text[self.at..]).len();
                }
                _ => break,
            }
        }
    }

    /// Moves past a punctuation mark, if that comes next.
    pub fn skip(&mut self, mark: u8) -> bool {
        self.skip_blanks();
        let is_next = self.text.get(self.at) == Some(&mark);
        self.at += usize::from(is_next);
        is_next
    }

    /// The next name, number, literal, operator or line break.
    pub fn token(&mut self) -> Option<Range<usize>> {
        self.skip_blanks();
        let (text, start) = (self.text, self.at);
        let first = *text.get(start)?;
        self.at += 1;
        match &text[start..] {
            [b'"' | b'\'', ..] => {
                while self.at < text.len() && text[self.at] != b'\n' {
                    let byte = text[self.at];
                    self.at = text.len().min(self.at + if byte == b'\\' { 2 } else { 1 });
                    if byte == first {
                        break;
                    }
                }
            }
            [b'%' | b':', b':', ..] | [b'=' | b'!' | b'<' | b'>', b'=', ..] => self.at += 1,
            [b'&' | b'|' | b'<' | b'>', second, ..] if *second == first => self.at += 1,
            _ if is_in_name(first) => {
                while self.at < text.len()
                    && (is_in_name(text[self.at])
                        || first.is_ascii_digit() && matches!(text[self.at], b'\'' | b'.'))
                {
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
        Some(start..self.at)
    }

    /// A macro's name, or else `"name"` or `<name>`, in which nothing is an escape or a comment.
    pub fn header_name(&mut self) -> Option<Range<usize>> {
        self.skip_blanks();
        let (start, (&open, rest)) = (self.at, first_line(&self.text[self.at..]).split_first()?);
        let close = match open {
            b'"' => b'"',
            b'<' => b'>',
            _ => return is_in_name(open).then(|| self.token())?,
        };
        self.at += rest.iter().position(|&byte| byte == close)? + 2;
        Some(start..self.at)
    }
}

#[inline(always)]
fn is_in_name(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | 0x80..)
}

fn first_line(text: &[u8]) -> &[u8] {
    let mut end = 0;
    while end < text.len() && text[end] != b'\n' {
        end += 1;
    }
    &text[..end]
}
