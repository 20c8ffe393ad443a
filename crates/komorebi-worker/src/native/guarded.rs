//! Memory for foreign code, which crashes when that runs off its end.

use std::io;

use super::{mapping::Region, sys};

const GUARD_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct Guarded {
    region: Region,
    offset: usize,
}

impl Guarded {
    /// Zeroed bytes, which end where a page does.
    pub fn new(bytes: usize) -> io::Result<Self> {
        let end = GUARD_BYTES + bytes.next_multiple_of(sys::PAGE);
        let region = Region::private(end + GUARD_BYTES)?;
        region.protect(0..GUARD_BYTES, sys::PROT_NONE)?;
        region.protect(end..end + GUARD_BYTES, sys::PROT_NONE)?;
        Ok(Self { region, offset: end - bytes })
    }

    pub fn address(&self) -> usize {
        self.region.start().expose_provenance() + self.offset
    }
}
