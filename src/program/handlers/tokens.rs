//! Splits C++ text into tokens.

/// A name, a number, a literal or an operator.
#[derive(Clone, Debug)]
pub struct Token {
    pub text: String,
    /// Its line in the handlers' header. `None` for a token of a file that the header includes.
    pub line: Option<usize>,
}

const PAIRS: [&str; 9] = ["::", "==", "!=", "<=", ">=", "&&", "||", "<<", ">>"];

pub fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_') && !token.ends_with('"')
}

/// A line goes on after a backslash at its end. The line break is not counted.
fn line_length(text: &str) -> usize {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        length += line.len();
        if !line.trim_end().ends_with('\\') {
            return length - usize::from(line.ends_with('\n'));
        }
    }
    length
}

/// The length of the string or character literal that `text` starts with.
fn literal_length(text: &str, quote: char) -> usize {
    let mut escaped = false;
    let end = text[1..].find(|c| {
        let ends = !escaped && (c == quote || c == '\n');
        escaped = !escaped && c == '\\';
        ends
    });
    end.map_or(text.len(), |end| end + 1 + usize::from(text[end + 1..].starts_with(quote)))
}

/// The tokens of each line, as the preprocessor sees lines. Comments are left out.
pub fn lines(text: &str) -> Vec<Vec<Token>> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let (mut lines, mut tokens, mut line, mut rest) = (Vec::new(), Vec::new(), 1, &*text);
    while let Some(first) = rest.chars().next() {
        let through = |end: &str, from: usize| {
            rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len())
        };
        let word =
            |c: char| c.is_alphanumeric() || c == '_' || (c == '\'' && first.is_ascii_digit());
        let (length, kept) = match first {
            '\n' => {
                lines.extend((!tokens.is_empty()).then(|| std::mem::take(&mut tokens)));
                (1, false)
            }
            '\\' if rest[1..].trim_start_matches([' ', '\t']).starts_with('\n') => {
                (through("\n", 0), false)
            }
            '/' if rest.starts_with("//") => (line_length(rest), false),
            '/' if rest.starts_with("/*") => (through("*/", 2), false),
            'R' if rest.starts_with("R\"") => {
                let mark = rest[2..].chars().take(16).take_while(|&c| c != '(');
                (through(&format!("){}\"", String::from_iter(mark)), 2), true)
            }
            '"' | '\'' => (literal_length(rest, first), true),
            _ if word(first) => (rest.find(|c| !word(c)).unwrap_or(rest.len()), true),
            _ if first.is_whitespace() => (first.len_utf8(), false),
            _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => (2, true),
            _ => (first.len_utf8(), true),
        };
        let (token, after) = rest.split_at(length);
        if kept {
            // `#define F(x)` and `#define F (x)` differ only by the space.
            let defines = matches!(&tokens[..], [_, Token { text, .. }] if text == "define");
            let takes_parameters = defines && after.starts_with('(');
            let text = if takes_parameters { format!("{token}(") } else { token.into() };
            tokens.push(Token { text, line: Some(line) });
        }
        line += token.bytes().filter(|&byte| byte == b'\n').count();
        rest = after;
    }
    lines.push(tokens);
    lines
}
