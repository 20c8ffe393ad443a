//! A command's `args`: a list of words, or a table of typed arguments.

use std::{fmt, ops::Range};

use komorebi::Value;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor, value::SeqAccessDeserializer},
};
use toml::Spanned;

use super::values::Word;

#[derive(Debug)]
pub enum Arguments {
    Positional(Vec<Spanned<Word>>),
    /// The library checks these against the handler's struct.
    Named(Vec<(Spanned<String>, Spanned<Typed>)>),
}

/// The value of a typed argument.
#[derive(Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum Typed {
    Constant(Value),
    Tensor(String),
    Address(String),
    List(Vec<Typed>),
}

impl TryFrom<toml::Value> for Typed {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let wanted = "give a tensor's name, a number, `true`, `false` or a list of them";
        Ok(match value {
            toml::Value::Integer(number) => Self::Constant(number.into()),
            toml::Value::Float(number) => Self::Constant(number.into()),
            toml::Value::Boolean(on) => Self::Constant(on.into()),
            toml::Value::String(name) => Self::Tensor(name),
            toml::Value::Array(list) => {
                Self::List(list.into_iter().map(Self::try_from).collect::<Result<_, _>>()?)
            }
            toml::Value::Table(ref table) if !table.contains_key("page_bytes") => {
                match Word::try_from(value)? {
                    Word::Bits(bits) => Self::Constant(bits.into()),
                    Word::Address(name) => Self::Address(name),
                    _ => return Err(wanted.into()),
                }
            }
            other => return Err(format!("this {} cannot stand here; {wanted}", other.type_str())),
        })
    }
}

impl Typed {
    fn tensors(&self) -> Vec<&String> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Tensor(name) | Self::Address(name) => vec![name],
            Self::List(list) => list.iter().flat_map(Self::tensors).collect(),
        }
    }
}

impl Arguments {
    /// The names of the tensors that it mentions.
    pub fn tensors(&self) -> Vec<&String> {
        match self {
            Self::Positional(words) => {
                let names = words.iter().filter_map(|word| match word.get_ref() {
                    Word::Tensor(name) | Word::Address(name) => Some(name),
                    _ => None,
                });
                names.collect()
            }
            Self::Named(named) => named.iter().flat_map(|(_, it)| it.get_ref().tensors()).collect(),
        }
    }

    /// Where a typed argument's key and value are, if it is given.
    pub fn place_of(&self, name: &str) -> Option<Range<usize>> {
        let Self::Named(named) = self else { return None };
        let (key, value) = named.iter().find(|(key, _)| key.get_ref() == name)?;
        Some(key.span().start..value.span().end)
    }
}

/// Serde's untagged enums would lose the places in the file.
impl<'de> Deserialize<'de> for Arguments {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListOrTable)
    }
}

struct ListOrTable;

impl<'de> Visitor<'de> for ListOrTable {
    type Value = Arguments;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of named arguments, or a list of words")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Arguments, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(Arguments::Positional)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Arguments, A::Error> {
        let entries = std::iter::from_fn(|| table.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Arguments::Named)
    }
}
