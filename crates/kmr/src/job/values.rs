//! The values of a job file that can be written in several ways.

use std::{
    collections::BTreeMap, fmt::Display, ops::Range, path::PathBuf, str::FromStr, time::Duration,
};

use komorebi::{Handler, Kernel, Optimization, Pattern};
use serde::{Deserialize, Deserializer, de::Error};
use toml::Value;

use crate::{failure::suggest, shared_flags::Count};

fn wrong<T>(value: &Value, expected: &str) -> Result<T, String> {
    Err(format!("this {} cannot stand here; give {expected}", value.type_str()))
}

/// The nearest f32, unless the number is outside the range in which an f32 has its full precision
/// and so would lose digits that were written.
pub fn as_float(number: f64) -> Result<f32, String> {
    let float = number as f32;
    let keeps_digits = || f64::from(float) == number || float.to_string().parse() == Ok(number);
    if float.is_normal() || number.is_nan() || keeps_digits() {
        return Ok(float);
    }
    Err(format!("{number:e} does not fit in an f32, which would hold {float:e}"))
}

/// Something that the library knows by a name, such as a format.
#[derive(Clone, Copy, Debug)]
pub struct Named<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Named<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(D::Error::custom)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LayoutName {
    #[default]
    Tile,
    Row,
    Sharded,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Level(pub Optimization);

impl TryFrom<String> for Level {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        use Optimization::{O0, O1, O2, O3, Ofast, Os, Oz};
        let named = |level: &Optimization| format!("{level:?}").eq_ignore_ascii_case(&name);
        let found = [O0, O1, O2, O3, Os, Ofast, Oz].into_iter().find(named);
        found.map(Self).ok_or_else(|| "the levels are O0, O1, O2, O3, Os, Ofast and Oz".into())
    }
}

/// An argument.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub enum Word {
    Bits(u32),
    /// Its address, or among compile arguments its accessor.
    Tensor(String),
    /// A tensor's address, wherever it stands.
    Address(String),
    /// The accessor for pages of this many bytes.
    Pages(usize),
    /// The NoC x, or with `y` the y, of a core of the grid.
    Noc {
        core: usize,
        y: bool,
    },
}

impl TryFrom<Value> for Word {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Integer(number) => u32::try_from(number)
                .or(i32::try_from(number).map(i32::cast_unsigned))
                .map(Self::Bits)
                .map_err(|_| format!("{number} does not fit in 32 bits")),
            Value::Float(number) => as_float(number).map(|float| Self::Bits(float.to_bits())),
            Value::Boolean(on) => Ok(Self::Bits(on.into())),
            Value::String(name) => Ok(Self::Tensor(name)),
            Value::Table(table) => {
                match table.iter().map(|(k, v)| (&**k, v)).collect::<Vec<_>>()[..] {
                    [("address", Value::String(name))] => Ok(Self::Address(name.clone())),
                    [("page_bytes", &Value::Integer(bytes @ 1..))] => {
                        Ok(Self::Pages(bytes as usize))
                    }
                    [(axis @ ("noc_x" | "noc_y"), &Value::Integer(core @ 0..))] => {
                        Ok(Self::Noc { core: core as usize, y: axis == "noc_y" })
                    }
                    [("pattern", Value::String(letters))] => (letters.parse::<Pattern>())
                        .map(|pattern| Self::Bits(pattern.word()))
                        .map_err(|error| error.to_string()),
                    _ => Err(
                        "a table here has one key: `address` with a tensor's name, `page_bytes` \
                          with a number above 0, `noc_x` or `noc_y` with a core's number, or `pattern` with letters"
                            .into(),
                    ),
                }
            }
            other => wrong(&other, "a number or a tensor's name"),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "give a tensor's name, or a list of names")]
pub enum TensorNames {
    One(String),
    Several(Vec<String>),
}

/// In a kernel's arguments: one for all cores, or all of one core's.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub enum Entry {
    Word(Word),
    Core(Vec<Word>),
}

impl TryFrom<Value> for Entry {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Array(list) => {
                list.into_iter().map(Word::try_from).collect::<Result<_, _>>().map(Self::Core)
            }
            other => Word::try_from(other).map(Self::Word),
        }
    }
}

impl TryFrom<Value> for Count {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Integer(count) => Ok(count.to_string().parse()?),
            Value::String(text) => Ok(text.parse()?),
            other => wrong(&other, "a number of cores or \"max\", and the first core as `first`"),
        }
    }
}

/// `count` cores from `first`, or with no count the rest of those `available`. It may not fit.
pub fn group(count: Option<Count>, first: u32, available: usize) -> Range<usize> {
    let first = first as usize;
    first..first + count.unwrap_or(Count::Max).of(available.saturating_sub(first).max(1))
}

/// Each side is a half-open range.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `columns` and `rows`")]
pub struct Rectangle {
    pub columns: [usize; 2],
    pub rows: [usize; 2],
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct HandlerSpec(pub Handler);

impl TryFrom<Value> for HandlerSpec {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(name) => Ok(Self(name.into())),
            Value::Integer(number) => u32::try_from(number)
                .map(|number| Self(number.into()))
                .map_err(|_| format!("no handler has the number {number}")),
            other => wrong(&other, "a handler's name or number"),
        }
    }
}

/// The value of a macro.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub enum Define {
    Text(String),
    /// A finite number with a point or an exponent, whose C++ type is still to be chosen.
    Real(f64),
}

impl TryFrom<Value> for Define {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(text) => Ok(Self::Text(text)),
            Value::Integer(number) => Ok(Self::Text(number.to_string())),
            Value::Boolean(on) => Ok(Self::Text(u8::from(on).to_string())),
            Value::Float(number) if number.is_finite() => Ok(Self::Real(number)),
            other => wrong(&other, "a macro's value as text, a finite number or a boolean"),
        }
    }
}

/// A time above zero. `inf` is no limit.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Seconds(pub Duration);

impl TryFrom<Value> for Seconds {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value.as_float().or(value.as_integer().map(|seconds| seconds as f64)) {
            Some(seconds) if seconds >= 1e-9 => {
                Ok(Self(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)))
            }
            _ => {
                wrong(&value, "a number of seconds from 1e-9, such as 0.005, or `inf` for no limit")
            }
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Source {
    File(PathBuf),
    Text { source: String },
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct KernelsSpec {
    pub folder: Option<PathBuf>,
    pub sources: BTreeMap<Kernel, Source>,
    pub movement: Option<Source>,
    pub headers: BTreeMap<String, String>,
}

impl TryFrom<Value> for KernelsSpec {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let table = match value {
            Value::String(folder) => {
                return Ok(Self { folder: Some(folder.into()), ..Self::default() });
            }
            Value::Table(table) => table,
            other => {
                return wrong(&other, "a folder, or a table of `reader`, `compute` and `writer`");
            }
        };
        let mut kernels = Self::default();
        for (key, value) in table {
            let kernel = Kernel::ALL.into_iter().find(|kernel| kernel.name() == key);
            let source = |value: Value| {
                let wrong = |_| format!("give `{key}` a file's path, or `{{ source = \"C++\" }}`");
                value.try_into::<Source>().map_err(wrong)
            };
            match (kernel, key.as_str(), value) {
                (Some(kernel), _, value) => {
                    kernels.sources.insert(kernel, source(value)?);
                }
                (_, "movement", value) => kernels.movement = Some(source(value)?),
                (_, "folder", Value::String(folder)) => kernels.folder = Some(folder.into()),
                (_, "folder", _) => return Err("give `folder` a path".into()),
                (_, "headers", value) => {
                    let headers = value.try_into();
                    kernels.headers =
                        headers.map_err(|_| "give `headers` names and their texts")?;
                }
                _ => {
                    let keys = ["folder", "reader", "compute", "writer", "movement", "headers"];
                    return Err(format!(
                        "unknown key `{key}`; {}",
                        suggest(&key, "keys here", keys)
                    ));
                }
            }
        }
        Ok(kernels)
    }
}
