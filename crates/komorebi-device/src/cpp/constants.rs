//! Finds the constants and enumerators in preprocessed C++, each with its scope and its value.

use std::collections::HashMap;

use super::{
    expression::{self, MAX_TOKENS},
    lexer::is_name,
    preprocess::Token,
};

/// Deeper scopes are skipped, which bounds the cost of looking up a name.
const MAX_DEPTH: usize = 16;

/// A C++ scope that contains a constant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// A namespace, whose name is empty if it has none.
    Namespace(String),
    /// A struct, a class or an `enum class`.
    Type(String),
}

impl Scope {
    /// The start of a qualified name within these scopes: `::outer::inner::`.
    pub fn prefix(scopes: &[Self]) -> String {
        let names = scopes.iter().map(|(Self::Namespace(name) | Self::Type(name))| name);
        names.filter(|name| !name.is_empty()).fold("::".into(), |all, name| all + name + "::")
    }
}

/// A constant that the header itself declares.
#[derive(Debug)]
pub struct Constant {
    pub name: String,
    pub line: usize,
    pub scopes: Vec<Scope>,
    /// `None` if it cannot be evaluated.
    pub value: Option<i64>,
}

/// A pair of braces that has been entered.
struct Body {
    /// How many scopes were open outside it.
    outer_scopes: usize,
    /// For an enum, the value of an enumerator that comes next and has none of its own.
    next_value: Option<Option<i64>>,
}

/// The constants of the header's own lines, in order. Those in functions and templates are left out.
pub fn find(tokens: &[Token]) -> Vec<Constant> {
    let tokens = without_attributes(tokens);
    let texts: Vec<&str> = tokens.iter().map(|token| &*token.text).collect();
    let (mut found, mut values) = (Vec::new(), HashMap::new());
    let (mut scopes, mut bodies) = (Vec::new(), Vec::<Body>::new());
    // Where the present statement starts.
    let (mut start, mut at) = (0, 0);
    while let [text, after @ ..] = &texts[at..] {
        let next_value = bodies.last_mut().and_then(|body| body.next_value.as_mut());
        match *text {
            "(" => at += closing(after) + 1,
            ";" => start = at + 1,
            "{" => {
                match opened(&texts[start..at]).filter(|new| scopes.len() + new.len() <= MAX_DEPTH)
                {
                    Some(new) => {
                        let next_value = texts[start..at].contains(&"enum").then_some(Some(0));
                        bodies.push(Body { outer_scopes: scopes.len(), next_value });
                        scopes.extend(new);
                    }
                    None => at += closing(after) + 1,
                }
                start = at + 1;
            }
            "}" => {
                scopes.truncate(bodies.pop().map_or(0, |body| body.outer_scopes));
                start = at + 1;
            }
            name if is_name(name) && at > 0 => {
                let evaluate = |tokens| initialiser(tokens, &scopes, &values);
                let value = match (next_value, texts[at - 1], after) {
                    (Some(next), "{" | ",", _) => {
                        let value = match after {
                            ["=", rest @ ..] => evaluate(rest),
                            ["," | "}", ..] => *next,
                            _ => None,
                        };
                        *next = value.and_then(|value| value.checked_add(1));
                        Some(value)
                    }
                    (Some(_), ..) | (_, "namespace" | "struct" | "class" | "enum", _) => None,
                    (None, _, ["=", "{", rest @ ..] | ["=" | "{", rest @ ..]) => {
                        Some(evaluate(rest))
                    }
                    _ => None,
                };
                if let Some(value) = value {
                    values.insert(Scope::prefix(&scopes) + name, value);
                    values.insert(name.to_owned(), value);
                    let (name, scopes) = (name.to_owned(), scopes.clone());
                    found.extend(tokens[at].line.map(|line| Constant {
                        name,
                        line,
                        scopes,
                        value,
                    }));
                }
            }
            _ => {}
        }
        at = texts.len().min(at + 1);
        start = start.min(at);
    }
    found
}

/// The scopes that a `{` opens after the start of a statement. `None`: its body declares nothing that
/// a kernel can name.
fn opened(head: &[&str]) -> Option<Vec<Scope>> {
    let is_keyword = |word: &&str| {
        ["namespace", "enum", "struct", "class", "union", "extern", "template"].contains(word)
    };
    match &head[head.iter().position(is_keyword)?..] {
        ["extern", language] if language.starts_with('"') => Some(Vec::new()),
        ["namespace"] => Some(vec![Scope::Namespace(String::new())]),
        ["namespace", names @ ..] => {
            let names = names.iter().filter(|&&name| is_name(name) && name != "inline");
            Some(names.map(|&name| Scope::Namespace(name.into())).collect())
        }
        rest if rest.contains(&"(") || rest.contains(&"=") => None,
        ["enum", "class" | "struct", name, ..] | ["struct" | "class" | "union", name, ..] => {
            is_name(name).then(|| vec![Scope::Type((*name).into())])
        }
        ["enum", ..] => Some(Vec::new()),
        _ => None,
    }
}

/// The value of the expression that `tokens` start with. `values` has each constant so far under its
/// qualified name, and the latest of each name under the name alone.
fn initialiser(
    tokens: &[&str],
    scopes: &[Scope],
    values: &HashMap<String, Option<i64>>,
) -> Option<i64> {
    let end = tokens.iter().take(MAX_TOKENS).position(|&token| matches!(token, ";" | "," | "}"))?;
    expression::evaluate(&tokens[..end], &|name| {
        let outwards = (0..=scopes.len()).rev().map(|depth| Scope::prefix(&scopes[..depth]) + name);
        // The last try is for a name that `using`, or a plain enum's name, brings into reach.
        let last = name.rsplit("::").next().unwrap_or_default();
        *outwards.chain([name.into(), last.into()]).find_map(|name| values.get(&name))?
    })
}

/// The place of the bracket that closes one just before `tokens`, or their end.
fn closing(tokens: &[&str]) -> usize {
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

fn without_attributes(tokens: &[Token]) -> Vec<&Token> {
    let texts: Vec<&str> = tokens.iter().map(|token| &*token.text).collect();
    let (mut kept, mut at) = (Vec::new(), 0);
    while let Some(token) = tokens.get(at) {
        match &texts[at..] {
            ["[", "[", ..] => at += closing(&texts[at + 1..]) + 1,
            ["__attribute__" | "alignas", "(", rest @ ..] => at += closing(rest) + 2,
            _ => kept.push(token),
        }
        at += 1;
    }
    kept
}
