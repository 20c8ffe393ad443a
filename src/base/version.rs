//! The version number in each format that users store.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Serializes as `N`, and refuses to deserialize any other number. Make it the first field, so that a newer file is refused for its version, and not for an unknown key.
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
