//! What every other layer uses, and that needs no device: errors, times, and the runtime's ABI.

pub(crate) mod abi;
pub(crate) mod console;
pub(crate) mod error;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod version;
