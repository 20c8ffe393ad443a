//! Reads the members of a struct of typed arguments, and lays out its fields as C++ does.

use super::{
    lexer::{attribute, closing, is_name},
    signature::{Field, MAX_BYTES, Type},
};

/// The place of a token, and what is wrong there.
pub type Refusal = (usize, String);

const TYPES: &str = "km::In, km::Out, km::InOut, uint32_t, int32_t, float, double or bool";

/// Whether C++, Rust and TOML all take this as a name.
pub fn is_plain_name(name: &str) -> bool {
    is_name(name) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The tokens without those attributes that are known to leave a layout alone.
pub fn without_harmless_attributes<'t>(mut tokens: &[&'t str]) -> Vec<&'t str> {
    let mut kept = Vec::new();
    while let [first, rest @ ..] = tokens {
        tokens = match harmless_attribute(tokens) {
            Some(length) => &tokens[length..],
            None => {
                kept.push(*first);
                rest
            }
        };
    }
    kept
}

fn harmless_attribute(tokens: &[&str]) -> Option<usize> {
    match tokens {
        ["[", "[", "maybe_unused" | "nodiscard", "]", "]", ..] => Some(5),
        _ => None,
    }
}

/// One declaration in a struct.
struct Member {
    /// How many tokens it has, with its `;` or its body.
    length: usize,
    /// If it has a list of parameters, the place of that.
    parameters: Option<usize>,
}

impl Member {
    fn first_of(tokens: &[&str]) -> Self {
        let (mut at, mut parameters, mut has_value) = (0, None, false);
        let is_template = tokens.first() == Some(&"template");
        while let [token, rest @ ..] = &tokens[at.min(tokens.len())..] {
            if let Some(length) = attribute(&tokens[at..]) {
                at += length;
                continue;
            }
            match *token {
                ";" => return Self { length: at + 1, parameters },
                "=" | ":" if !is_template => has_value = true,
                "(" | "operator" if !has_value => parameters = parameters.or(Some(at)),
                _ => {}
            }
            at += if matches!(*token, "(" | "[" | "{") { closing(rest) + 2 } else { 1 };
            // A comma or a second brace follows a constructor's initialiser, but not its body.
            if *token == "{"
                && parameters.is_some()
                && !matches!(tokens.get(at), Some(&("," | "{")))
            {
                break;
            }
        }
        Self { length: at.min(tokens.len()), parameters }
    }

    /// Whether it adds nothing to the struct's layout.
    fn takes_no_room(&self, tokens: &[&str], structure: &str) -> bool {
        let words = ["static", "using", "typedef", "friend", "template", "static_assert"];
        let mut specifiers = tokens.iter().take_while(|token| !matches!(**token, "{" | "="));
        if specifiers.any(|token| words.contains(token)) {
            return true;
        }
        let Some(place) = self.parameters else {
            return matches!(tokens, [";"] | ["struct" | "class" | "union", _, "{", .., "}", ";"])
                || matches!(tokens, ["enum", .., "}", ";"]);
        };
        match (&tokens[..place], &tokens[place..]) {
            (before, _) if before.contains(&"virtual") => false,
            (_, ["operator", ..]) => true,
            (_, ["(", "*" | "&", ..]) | ([.., "decltype"], _) => false,
            // With no return type, it is a constructor or else a macro.
            ([name], _) => *name == structure,
            (before, [_, rest @ ..]) => {
                before.last().is_some_and(|name| is_name(name))
                    && !matches!(rest.get(closing(rest) + 1), Some(&(">" | ">>" | ",")))
            }
            (_, []) => false,
        }
    }
}

/// Reads one struct. Places count from the first token between its braces.
pub struct Reader<'a> {
    pub structure: &'a str,
    pub evaluate: &'a dyn Fn(&[&str]) -> Option<i64>,
    pub line: &'a dyn Fn(usize) -> usize,
}

impl Reader<'_> {
    /// The fields, and the struct's size.
    pub fn read(&self, body: &[&str]) -> Result<(Vec<Field>, u32), Refusal> {
        let (mut fields, mut at) = (Vec::new(), 0);
        while at < body.len() {
            at += match body[at..] {
                ["public", ":", ..] => 2,
                [access @ ("private" | "protected"), ":", ..] => {
                    let name = self.structure;
                    return Err((at, format!("`{name}` has `{access}` members; make all public")));
                }
                _ => {
                    let member = Member::first_of(&body[at..]);
                    let end = at + member.length;
                    if !member.takes_no_room(&body[at..end], self.structure) {
                        self.declaration(&body[..end], at, &mut fields)?;
                    }
                    member.length
                }
            };
        }
        let alignment = fields.iter().map(|field| field.kind.alignment()).max().unwrap_or(1);
        let bytes = end_of(&fields).max(1).next_multiple_of(alignment);
        Ok((fields, bytes))
    }

    /// Adds the fields of the declaration that starts at `at`, and ends where `tokens` do.
    fn declaration(
        &self,
        tokens: &[&str],
        mut at: usize,
        fields: &mut Vec<Field>,
    ) -> Result<(), Refusal> {
        let structure = self.structure;
        at += harmless_attribute(&tokens[at..]).unwrap_or(0);
        let Some((kind, length)) = type_at(&tokens[at..]) else {
            let problem = match tokens[at..] {
                _ if attribute(&tokens[at..]).is_some() => {
                    "an attribute that may change its layout; remove that".into()
                }
                ["virtual", ..] => "a virtual function; remove `virtual`".into(),
                _ => format!(
                    "`{}`, and an argument's type is {TYPES}; use one of those, or an array of one",
                    quote(&tokens[at..])
                ),
            };
            return Err((at, format!("`{structure}` has {problem}")));
        };
        at += length;
        loop {
            let (place, name) = (at, tokens.get(at).copied().unwrap_or_default());
            let refuse = |why: &str| Err((place, format!("`{structure}::{name}` {why}")));
            if !is_plain_name(name) || matches!(name, "const" | "volatile" | "alignas") {
                let problem = match name {
                    "*" | "&" | "&&" | "(" => {
                        "a pointer or a reference, which the host cannot send; use a tensor or a value".into()
                    }
                    _ => format!(
                        "`{name}` where a field's name belongs; give a name of ASCII letters, \
                         digits and `_`"
                    ),
                };
                return Err((place, format!("`{structure}` has {problem}")));
            }
            at += 1;
            at += harmless_attribute(&tokens[at..]).unwrap_or(0);
            let mut length = None;
            if let (["[", rest @ ..], None) = (&tokens[at..], attribute(&tokens[at..])) {
                let expression = &rest[..closing(rest)];
                length = match (self.evaluate)(expression) {
                    Some(length @ 1..) => Some(u32::try_from(length).unwrap_or(u32::MAX)),
                    Some(length) => {
                        return refuse(&format!("has length {length}; give it 1 or more"));
                    }
                    None => {
                        return refuse(
                            "has a length that cannot be read; write a number, or integer \
                             arithmetic on constants of this header",
                        );
                    }
                };
                at = tokens.len().min(at + expression.len() + 2);
            }
            let is_last = match tokens[at..] {
                [";"] => true,
                [",", ..] => false,
                _ if attribute(&tokens[at..]).is_some() => {
                    return refuse("has an attribute that may change its layout; remove that");
                }
                ["[", ..] => return refuse("is an array of arrays; give it one dimension"),
                [":", ..] => return refuse("is a bit-field; give it a whole number or a `bool`"),
                ["=" | "{", ..] => {
                    return refuse(
                        "has a default value, and a command gives every argument; remove it",
                    );
                }
                _ => return refuse("is not followed by `;`; add one"),
            };
            if fields.iter().any(|field| field.name == name) {
                return refuse("is declared twice; keep one");
            }
            let offset = end_of(fields).next_multiple_of(kind.alignment());
            let end = u64::from(offset) + u64::from(kind.bytes()) * u64::from(length.unwrap_or(1));
            if end > MAX_BYTES.into() {
                return refuse(&format!(
                    "ends at byte {end}, and a handler's arguments take at most {MAX_BYTES}; put \
                     large data in a tensor"
                ));
            }
            fields.push(Field {
                name: name.into(),
                kind,
                length,
                offset,
                line: (self.line)(place),
            });
            if is_last {
                return Ok(());
            }
            at += 1;
        }
    }
}

fn end_of(fields: &[Field]) -> u32 {
    fields.last().map_or(0, |last| last.offset + last.kind.bytes() * last.length.unwrap_or(1))
}

/// The type that `tokens` start with, and how many of them spell it.
fn type_at(tokens: &[&str]) -> Option<(Type, usize)> {
    let (kind, rest) = match tokens.strip_prefix(&["::"]).unwrap_or(tokens) {
        ["km", "::", "In", rest @ ..] => (Type::In, rest),
        ["km", "::", "Out", rest @ ..] => (Type::Out, rest),
        ["km", "::", "InOut", rest @ ..] => (Type::InOut, rest),
        ["uint32_t", rest @ ..] | ["std", "::", "uint32_t", rest @ ..] => (Type::U32, rest),
        ["int32_t", rest @ ..] | ["std", "::", "int32_t", rest @ ..] => (Type::I32, rest),
        ["float", rest @ ..] => (Type::F32, rest),
        ["double", rest @ ..] => (Type::F64, rest),
        ["bool", rest @ ..] => (Type::Bool, rest),
        _ => return None,
    };
    Some((kind, tokens.len() - rest.len()))
}

/// The start of a declaration, for a message.
fn quote(tokens: &[&str]) -> String {
    let shown = tokens.iter().take(12).take_while(|token| !matches!(**token, ";" | "{" | "="));
    shown.fold(String::new(), |text, token| {
        let apart = is_name(token) && !text.is_empty() && !text.ends_with([':', '<', '(', '[']);
        text + if apart { " " } else { "" } + &String::from_iter(token.chars().take(40))
    })
}
