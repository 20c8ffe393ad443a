//! The part of C++'s preprocessor that decides a header's constants: conditions, macros without
//! parameters, and includes in quotes.

use std::collections::{HashMap, HashSet};

use super::{
    expression,
    lexer::{Lexer, normalize},
};

/// What every kernel has defined, on every target.
const PREDEFINED: [(&str, &str); 3] =
    [("__cplusplus", "201703"), ("KERNEL_BUILD", "1"), ("ARCH_BLACKHOLE", "1")];
/// Limits on the work that includes and macros can cause.
const MAX_FILES: usize = 64;
const MAX_NESTING: usize = 32;
const MAX_EXPANDED_TOKENS: usize = 1 << 18;

/// A name, a number, a literal or an operator.
#[derive(Clone, Debug)]
pub struct Token {
    pub text: String,
    /// Its line in the handlers' header, or that of the `#include` that brought it in.
    pub line: usize,
    /// It is from a file that the header includes.
    pub included: bool,
}

/// The tokens of each line, with continued lines joined.
fn lines(text: &str) -> Vec<Vec<Token>> {
    let text = normalize(text);
    let (mut lexer, mut lines, mut tokens) = (Lexer::new(text.as_bytes()), Vec::new(), Vec::new());
    let (mut line, mut counted) = (1, 0);
    while let Some(place) = lexer.token() {
        line += text[counted..place.start].matches('\n').count();
        counted = place.start;
        // `#define F(x)` and `#define F (x)` differ only by the space, so the name keeps the `(`.
        let defines = matches!(&tokens[..], [_, Token { text, .. }] if text == "define");
        let end = place.end + usize::from(defines && text[place.end..].starts_with('('));
        match &text[place.start..end] {
            "\n" => lines.extend((!tokens.is_empty()).then(|| std::mem::take(&mut tokens))),
            token => tokens.push(Token { text: token.into(), line, included: false }),
        }
    }
    lines.push(tokens);
    lines
}

/// One `#if` that has not ended.
struct Condition {
    /// The current branch is the one that is compiled.
    active: bool,
    /// No later branch can be compiled.
    decided: bool,
}

struct Preprocessor<'a> {
    /// Each macro's tokens. One with parameters has `None`, and is not expanded.
    macros: HashMap<String, Option<Vec<Token>>>,
    read: &'a dyn Fn(&str) -> Option<String>,
    included: HashSet<String>,
    expanded_tokens: usize,
    output: Preprocessed,
}

/// What a compiler would see of a header.
#[derive(Default)]
pub struct Preprocessed {
    pub tokens: Vec<Token>,
    /// It includes `km_args.hpp`, and so asks for typed arguments.
    pub typed: bool,
}

/// `read` gives the text of an included file, if it is known.
pub fn run<'a>(
    text: &str,
    defines: impl IntoIterator<Item = (&'a str, &'a str)>,
    read: &dyn Fn(&str) -> Option<String>,
) -> Preprocessed {
    let define = |(name, value): (&str, &str)| (name.into(), Some(lines(value).concat()));
    let macros = PREDEFINED.into_iter().chain(defines).map(define).collect();
    let (included, output) = (HashSet::new(), Preprocessed::default());
    let mut preprocessor = Preprocessor { macros, read, included, expanded_tokens: 0, output };
    preprocessor.file(lines(text));
    preprocessor.output
}

impl Preprocessor<'_> {
    fn file(&mut self, lines: Vec<Vec<Token>>) {
        let mut conditions: Vec<Condition> = Vec::new();
        for line in lines {
            let active = conditions.last().is_none_or(|condition| condition.active);
            let (directive, rest) = match &line[..] {
                [hash, directive, rest @ ..] if hash.text == "#" => (&*directive.text, rest),
                _ => ("", &line[..]),
            };
            match (directive, conditions.last_mut()) {
                ("if" | "ifdef" | "ifndef", _) => {
                    let holds = active && self.holds(directive, rest);
                    conditions.push(Condition { active: holds, decided: holds || !active });
                }
                ("elif" | "elifdef" | "elifndef" | "else", Some(condition)) => {
                    condition.active = !condition.decided
                        && (directive == "else" || self.holds(&directive[2..], rest));
                    condition.decided |= condition.active;
                }
                ("endif", _) => drop(conditions.pop()),
                _ if active => self.act(directive, rest),
                _ => {}
            }
        }
    }

    fn act(&mut self, directive: &str, tokens: &[Token]) {
        match (directive, tokens) {
            ("", _) => {
                let expanded = self.expand(tokens, &mut Vec::new());
                self.output.tokens.extend(expanded);
            }
            ("define", [name, value @ ..]) => {
                let value = (!name.text.ends_with('(')).then(|| value.to_vec());
                self.macros.insert(name.text.trim_end_matches('(').into(), value);
            }
            ("undef", [name]) => drop(self.macros.remove(&name.text)),
            ("include", [Token { line, .. }, ..]) => {
                let operand = self.expand(tokens, &mut Vec::new());
                let name = String::from_iter(operand.iter().map(|token| &*token.text));
                let name = name.trim_matches(['"', '<', '>']);
                self.output.typed |= name.rsplit('/').next() == Some("km_args.hpp");
                if self.included.len() < MAX_FILES && self.included.insert(name.into()) {
                    let mut file = lines(&(self.read)(name).unwrap_or_default());
                    for token in file.iter_mut().flatten() {
                        (token.line, token.included) = (*line, true);
                    }
                    self.file(file);
                }
            }
            _ => {}
        }
    }

    /// A condition that cannot be evaluated is taken to hold.
    fn holds(&mut self, directive: &str, mut tokens: &[Token]) -> bool {
        let is_defined = |name: &Token| self.macros.contains_key(&name.text);
        if directive != "if" {
            return tokens.first().is_some_and(is_defined) == (directive == "ifdef");
        }
        let mut resolved = Vec::new();
        while let Some(token) = tokens.split_off_first() {
            let name;
            (name, tokens) = match (&*token.text, tokens) {
                ("defined", [open, name, _, rest @ ..]) if open.text == "(" => (Some(name), rest),
                ("defined", [name, rest @ ..]) => (Some(name), rest),
                _ => (None, tokens),
            };
            let text = name.map_or(token.text.clone(), |it| u8::from(is_defined(it)).to_string());
            resolved.push(Token { text, ..*token });
        }
        let expanded = self.expand(&resolved, &mut Vec::new());
        let texts: Vec<_> = expanded.iter().map(|token| &*token.text).collect();
        // A name that is no macro counts as 0.
        expression::evaluate(&texts, &|_| Some(0)) != Some(0)
    }

    /// `open` are the macros that are being expanded, which do not expand again.
    fn expand(&mut self, tokens: &[Token], open: &mut Vec<String>) -> Vec<Token> {
        let mut expanded = Vec::new();
        for token in tokens {
            let affordable = open.len() < MAX_NESTING && self.expanded_tokens < MAX_EXPANDED_TOKENS;
            match self.macros.get(&token.text) {
                Some(Some(value)) if affordable && !open.contains(&token.text) => {
                    let here = |it: &Token| Token { text: it.text.clone(), ..*token };
                    let value: Vec<_> = value.iter().map(here).collect();
                    self.expanded_tokens += value.len() + 1;
                    open.push(token.text.clone());
                    expanded.extend(self.expand(&value, open));
                    open.pop();
                }
                _ => expanded.push(token.clone()),
            }
        }
        expanded
    }
}
