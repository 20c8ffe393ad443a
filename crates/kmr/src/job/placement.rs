//! Sets of cores in a job: where a launch runs, and where a tensor's shards lie.

use komorebi::{CoreSet, Sharding};
use serde::Deserialize;
use toml::Value;

use super::values::{Rectangle, group};
use crate::shared_flags::Count;

/// A list of cores' numbers, or a rectangle.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Placed(pub CoreSet);

impl TryFrom<Value> for Placed {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let wrong = |_| "give a list of cores' numbers, or `{ columns = [0, 2], rows = [0, 2] }`, which may have `by_columns = true`";
        let Value::Table(mut table) = value else {
            return Ok(Self(CoreSet::list(value.try_into::<Vec<usize>>().map_err(wrong)?)));
        };
        let by_columns =
            table.remove("by_columns").map_or(Ok(false), Value::try_into).map_err(wrong)?;
        let Rectangle { columns, rows } = table.try_into().map_err(wrong)?;
        if columns[0] >= columns[1] || rows[0] >= rows[1] {
            return Err(
                "`columns` and `rows` each go from the first to one past the last, as in [0, 2]"
                    .into(),
            );
        }
        let rectangle = CoreSet::rectangle(columns[0]..columns[1], rows[0]..rows[1]);
        Ok(Self(if by_columns { rectangle.by_columns() } else { rectangle }))
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Value")]
enum ShardCores {
    Count(Count),
    Placed(Placed),
}

impl TryFrom<Value> for ShardCores {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Array(_) | Value::Table(_) => Placed::try_from(value).map(Self::Placed),
            _ => Count::try_from(value).map(Self::Count),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum By {
    Height,
    Width,
    Block,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `by` and `cores`")]
pub struct ShardSpec {
    by: By,
    cores: ShardCores,
    first: Option<u32>,
    shape: Option<Vec<usize>>,
}

impl ShardSpec {
    /// On a grid of so many cores.
    pub fn sharding(&self, available: usize) -> Result<Sharding, &'static str> {
        let cores = match (&self.cores, self.first) {
            (&ShardCores::Count(count), first) => {
                group(Some(count), first.unwrap_or(0), available).into()
            }
            (ShardCores::Placed(Placed(cores)), None) => cores.clone(),
            _ => {
                return Err(
                    "`first` goes with a number of cores; a list or a rectangle needs none",
                );
            }
        };
        let sharding = match self.by {
            By::Height => Sharding::height(cores),
            By::Width => Sharding::width(cores),
            By::Block => Sharding::block(cores),
        };
        match self.shape.as_deref() {
            None => Ok(sharding),
            Some(&[rows, columns]) => Ok(sharding.shape([rows, columns])),
            Some(_) => Err("a shard's `shape` is two numbers: its rows and its columns"),
        }
    }
}
