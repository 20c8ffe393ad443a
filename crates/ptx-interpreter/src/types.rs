//! PTX's scalar types and state spaces.

/// `kind` is PTX's letter: b, u, s, f, or p for a predicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: char,
    pub bits: u32,
}

impl Type {
    pub fn named(name: &str) -> Option<Self> {
        let (kind, bits) = if name == "pred" { ("p", "1") } else { name.split_at_checked(1)? };
        let (kind, bits) = (kind.chars().next()?, bits.parse().ok()?);
        "busfp".contains(kind).then_some(Self { kind, bits })
    }

    pub fn bytes(self) -> u64 {
        (self.bits / 8).into()
    }

    /// A register's bits as a value of this type, extended to 64 bits.
    pub fn extend(self, value: u64) -> u64 {
        let unused = 64 - self.bits;
        match self.kind {
            's' => ((value << unused) as i64 >> unused) as u64,
            _ => value << unused >> unused,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Generic,
    Global,
    Shared,
    Local,
}
