//! The hashes that name what the cache holds.

/// A hash of everything that a build depends on, apart from the files that it reads.
#[derive(Clone, Debug, Default)]
pub struct Key(blake3::Hasher);

impl Key {
    pub(super) const HEX_LENGTH: usize = 32;

    /// An empty key.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one part, with its length, so that ("ab", "c") and ("a", "bc") give different keys.
    #[must_use]
    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        let part = part.as_ref();
        self.0.update(&part.len().to_le_bytes()).update(part);
        self
    }

    /// The hash in hexadecimal, for use as a file name.
    pub fn hex(&self) -> String {
        self.0.finalize().to_hex()[..Self::HEX_LENGTH].to_owned()
    }
}
