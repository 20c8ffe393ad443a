//! Finds the places where C++ source names a header, outside comments and literals.

use std::ops::Range;

/// One `#include`, `#include_next`, `__has_include` or `__has_include_next`.
#[derive(Debug)]
pub(crate) struct Mention {
    /// The word itself, without a `#`.
    pub keyword: Range<usize>,
    /// `"name"`, `<name>` or the name of a macro.
    pub operand: Range<usize>,
}

/// `text` ends its lines with `\n`. Both sides of every `#if` count.
pub(crate) fn mentions(text: &str) -> Vec<Mention> {
    let mut tokens = Tokens { text, at: 0 };
    let (mut found, mut before) = (Vec::new(), ["", "\n"]);
    while let Some(keyword) = tokens.next() {
        let word = &text[keyword.clone()];
        let operand = match word {
            "include" | "include_next" if before == ["\n", "#"] => tokens.operand(),
            "__has_include" | "__has_include_next" if tokens.skip('(') => tokens.operand(),
            _ => None,
        };
        found.extend(operand.map(|operand| Mention { keyword, operand }));
        before = [before[1], word];
    }
    found
}

struct Tokens<'a> {
    text: &'a str,
    at: usize,
}

fn word_length(text: &str) -> usize {
    // In a number, an apostrophe separates digits.
    let is_number = text.starts_with(|first: char| first.is_ascii_digit());
    let inside = |c: char| c.is_alphanumeric() || c == '_' || is_number && c == '\'';
    text.find(|c| !inside(c)).unwrap_or(text.len())
}

/// The length up to and with the first `end` that no backslash escapes, or up to the line's end.
fn length_until(text: &str, from: usize, end: Option<u8>) -> usize {
    let mut at = from;
    loop {
        match text.as_bytes().get(at..).unwrap_or_default() {
            [] | [b'\n', ..] => return at.min(text.len()),
            [b'\\', next, ..] if end.is_some() || *next == b'\n' => at += 2,
            [byte, ..] if Some(*byte) == end => return at + 1,
            _ => at += 1,
        }
    }
}

/// The length of `"delimiter( ... )delimiter"`.
fn raw_string_length(text: &str) -> Option<usize> {
    let end = format!("){}\"", text.strip_prefix('"')?.split_once('(')?.0);
    Some(text.find(&end)? + end.len())
}

impl<'a> Tokens<'a> {
    /// What is left, after spaces, comments and joined lines.
    fn rest(&mut self) -> &'a str {
        loop {
            let rest = &self.text[self.at..];
            self.at += match rest.as_bytes() {
                [b' ' | b'\t' | b'\x0B' | b'\x0C', ..] => 1,
                [b'\\', b'\n', ..] => 2,
                [b'/', b'/', ..] => length_until(rest, 2, None),
                [b'/', b'*', ..] => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
                _ => return rest,
            };
        }
    }

    fn take(&mut self, length: usize) -> Range<usize> {
        self.at += length;
        self.at - length..self.at
    }

    fn skip(&mut self, wanted: char) -> bool {
        let is_next = self.rest().starts_with(wanted);
        self.at += usize::from(is_next);
        is_next
    }

    fn next(&mut self) -> Option<Range<usize>> {
        let rest = self.rest();
        let (word, after) = rest.split_at(word_length(rest));
        let length = match rest.chars().next()? {
            quote @ ('"' | '\'') => length_until(rest, 1, Some(quote as u8)),
            _ if ["R", "LR", "uR", "UR", "u8R"].contains(&word) => {
                word.len() + raw_string_length(after).unwrap_or(0)
            }
            first => word.len().max(first.len_utf8()),
        };
        Some(self.take(length))
    }

    /// In a header's name a backslash is an ordinary character.
    fn operand(&mut self) -> Option<Range<usize>> {
        let line = self.rest().split('\n').next()?;
        let length = match line.as_bytes().first()? {
            b'"' => line[1..].find('"')? + 2,
            b'<' => line.find('>')? + 1,
            _ => word_length(line),
        };
        (length > 0).then(|| self.take(length))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn operands(text: &str) -> Vec<&str> {
        mentions(text).into_iter().map(|mention| &text[mention.operand]).collect()
    }

    #[test]
    fn every_way_to_write_an_include_is_found() {
        let text = "#include\"a\"\n /* c\n */ # /* c */ include \\\n <b//c>\n#include_next M // x\n\
                    #error don't\n#if 1'0 && __has_include ( \"d\\\" ) || __has_include_next(<e>)";
        assert_eq!(operands(text), ["\"a\"", "<b//c>", "M", "\"d\\\"", "<e>"]);
    }

    #[test]
    fn comments_and_literals_name_no_header() {
        let text = "// \\\n#include <a>\n/*\n#include <b>\n*/\nauto s = R\"x()\"\n#include <c>\n)x\";\n\
                    \"\\\" __has_include(<d>)\"; '\"';\nx # include <e>\n#ifdef __has_include\n#include <f>";
        assert_eq!(operands(text), ["<f>"]);
    }

    #[test]
    fn any_text_gives_ranges_in_order_and_inside_it() {
        let pieces = [
            "#",
            "include",
            "__has_include(",
            "\"",
            "'",
            "\\",
            "\n",
            "/",
            "*",
            "R",
            "(",
            ")",
            "<",
            ">",
            "é",
            "→",
            "1",
            " ",
        ];
        let mut seed = 1_u32;
        for _ in 0..20_000 {
            let mut piece = |_| {
                seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                pieces[(seed >> 16) as usize % pieces.len()]
            };
            let text: String = (0..12).map(&mut piece).collect();
            let found = mentions(&text);
            let ends = found
                .iter()
                .flat_map(|m| [m.keyword.start, m.keyword.end, m.operand.start, m.operand.end]);
            assert!(
                ends.clone().is_sorted() && { ends }.all(|end| text.is_char_boundary(end)),
                "{text:?}"
            );
        }
    }
}
