//! Finds the constants and enumerators in preprocessed C++, each with its scope and its value, and
//! notes where types are defined.

use std::collections::HashMap;

use super::{
    expression::{self, MAX_TOKENS},
    lexer::{attribute, closing, is_name},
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

/// The type of an integer constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Integer {
    /// `bool`.
    Bool,
    /// With so many bits.
    Unsigned(u32),
    /// With so many bits.
    Signed(u32),
    /// `size_t`.
    Size,
    /// The declaration leaves it to the compiler, or it differs between targets.
    Unknown,
}

/// A constant that the header itself declares.
#[derive(Clone, Debug)]
pub struct Constant {
    /// As the header spells it.
    pub name: String,
    /// The line that declares it, from 1.
    pub line: usize,
    /// The scopes around it, the outermost first.
    pub scopes: Vec<Scope>,
    /// Its initialiser's value, not yet converted to its type. `None` if it cannot be evaluated.
    pub value: Option<i64>,
    /// `None` if it is a variable, or is not known to be an integer.
    pub kind: Option<Integer>,
}

/// A struct, a class, a union or an alias.
pub struct Definition {
    /// The places among the tokens of its statement's start, and of its name.
    pub start: usize,
    pub name: usize,
    pub scopes: Vec<Scope>,
}

/// What [`find`] found.
pub struct Declarations {
    /// Those of the header's own lines, in order.
    pub constants: Vec<Constant>,
    pub types: Vec<Definition>,
    values: HashMap<String, Option<i64>>,
}

impl Declarations {
    /// The value of an expression within some scopes.
    pub fn evaluate(&self, tokens: &[&str], scopes: &[Scope]) -> Option<i64> {
        evaluate(tokens, scopes, &self.values)
    }
}

/// A pair of braces that has been entered.
struct Body {
    /// How many scopes were open outside it.
    outer_scopes: usize,
    /// For an enum, the value of an enumerator that comes next and has none of its own.
    next_value: Option<Option<i64>>,
    /// For an enum, the type of its enumerators.
    underlying: Integer,
}

/// `all` are the texts of the `tokens`. What functions and templates declare is left out.
pub fn find(tokens: &[Token], all: &[&str]) -> Declarations {
    let places = outside_attributes(all);
    let texts: Vec<&str> = places.iter().map(|&place| all[place]).collect();
    let (mut constants, mut types, mut values) = (Vec::new(), Vec::new(), HashMap::new());
    let (mut scopes, mut bodies) = (Vec::new(), Vec::<Body>::new());
    // Where the present statement starts.
    let (mut start, mut at) = (0, 0);
    while let [text, after @ ..] = &texts[at..] {
        if defines_type(&texts[start..at], text, after) {
            let start = start.checked_sub(1).map_or(0, |before| places[before] + 1);
            types.push(Definition { start, name: places[at], scopes: scopes.clone() });
        }
        let underlying = bodies.last().and_then(|body| body.next_value.map(|_| body.underlying));
        let next_value = bodies.last_mut().and_then(|body| body.next_value.as_mut());
        match *text {
            "(" => at += closing(after) + 1,
            ";" => start = at + 1,
            "{" => {
                match opened(&texts[start..at]).filter(|new| scopes.len() + new.len() <= MAX_DEPTH)
                {
                    Some(new) => {
                        let next_value = texts[start..at].contains(&"enum").then_some(Some(0));
                        let base = texts[start..at].rsplit(|&word| word == ":").next();
                        let underlying = base.and_then(named_type).unwrap_or(Integer::Unknown);
                        bodies.push(Body { outer_scopes: scopes.len(), next_value, underlying });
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
                    if let Token { line, included: false, .. } = tokens[places[at]] {
                        let head = &texts[start..at.min(start + MAX_TOKENS)];
                        let kind = underlying.or_else(|| integer_type(head));
                        let (name, scopes) = (name.to_owned(), scopes.clone());
                        constants.push(Constant { name, line, scopes, value, kind });
                    }
                }
            }
            _ => {}
        }
        at = texts.len().min(at + 1);
        start = start.min(at);
    }
    Declarations { constants, types, values }
}

/// Whether `name` is that of a type which is defined here. `head` is the start of its statement.
fn defines_type(head: &[&str], name: &str, after: &[&str]) -> bool {
    let is_definition = match (head, after) {
        ([.., "enum", _], _) => false,
        ([.., "struct" | "class" | "union"], ["{" | ":" | "final", ..]) => true,
        // A name by itself follows the braces of a `typedef struct`.
        (["using"], ["=", ..]) | ([] | ["typedef", ..], [";", ..]) => true,
        _ => false,
    };
    is_definition && is_name(name)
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

/// The value of the expression that `tokens` start with.
fn initialiser(
    tokens: &[&str],
    scopes: &[Scope],
    values: &HashMap<String, Option<i64>>,
) -> Option<i64> {
    let end = tokens.iter().take(MAX_TOKENS).position(|&token| matches!(token, ";" | "," | "}"))?;
    evaluate(&tokens[..end], scopes, values)
}

/// `values` has each constant so far under its qualified name, and the latest of each name under the
/// name alone.
fn evaluate(
    tokens: &[&str],
    scopes: &[Scope],
    values: &HashMap<String, Option<i64>>,
) -> Option<i64> {
    expression::evaluate(tokens, &|name| {
        let outwards = (0..=scopes.len()).rev().map(|depth| Scope::prefix(&scopes[..depth]) + name);
        // The last try is for a name that `using`, or a plain enum's name, brings into reach.
        let last = name.rsplit("::").next().unwrap_or_default();
        *outwards.chain([name.into(), last.into()]).find_map(|name| values.get(&name))?
    })
}

/// The integer type of the constants that a statement declares, from its tokens before one of them.
fn integer_type(head: &[&str]) -> Option<Integer> {
    let first = head.iter().position(|&word| word == "=").map_or(head.len(), |at| at.max(1) - 1);
    let is_constant = head[..first].iter().any(|word| matches!(*word, "const" | "constexpr"));
    named_type(&head[..first]).filter(|_| is_constant)
}

fn named_type(words: &[&str]) -> Option<Integer> {
    let qualifiers = ["static", "inline", "constexpr", "const", "std", "::"];
    let words = Vec::from_iter(words.iter().copied().filter(|word| !qualifiers.contains(word)));
    Some(match words[..] {
        ["bool"] => Integer::Bool,
        ["uint8_t"] | ["unsigned", "char"] => Integer::Unsigned(8),
        ["uint16_t"] | ["unsigned", "short"] => Integer::Unsigned(16),
        ["uint32_t" | "unsigned"] | ["unsigned", "int"] => Integer::Unsigned(32),
        ["uint64_t"] | ["unsigned", "long", "long"] => Integer::Unsigned(64),
        ["int8_t"] => Integer::Signed(8),
        ["int16_t" | "short"] => Integer::Signed(16),
        ["int32_t" | "int"] => Integer::Signed(32),
        ["int64_t"] | ["long", "long"] => Integer::Signed(64),
        ["size_t"] => Integer::Size,
        ["auto" | "long"] | ["unsigned", "long"] => Integer::Unknown,
        _ => return None,
    })
}

/// The places of the tokens that are not part of an attribute.
fn outside_attributes(texts: &[&str]) -> Vec<usize> {
    let (mut kept, mut at) = (Vec::new(), 0);
    while at < texts.len() {
        let skipped = attribute(&texts[at..]);
        kept.extend(skipped.is_none().then_some(at));
        at += skipped.unwrap_or(1);
    }
    kept
}
