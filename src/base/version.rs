//! The version that each serde form carries.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Is written as `N`, and reads nothing else. It comes first in its form, so that a newer one is
/// refused for its version and not for a key that is new in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Version<const N: u32>;

impl<const N: u32> Serialize for Version<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        N.serialize(serializer)
    }
}

impl<'de, const N: u32> Deserialize<'de> for Version<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            found if found == N => Ok(Self),
            other => Err(de::Error::custom(mismatch(other, N))),
        }
    }
}

pub(crate) fn mismatch(found: u32, known: u32) -> String {
    format!(
        "it is version {found} of its format, and this release reads version {known}; use the \
         release that wrote it, or make it again"
    )
}
