//! The table of tt-metal's kernel API, and the code that build scripts generate from it: the
//! headers of the emulator and of `cuda`, and the emulator's SFPU functions.
//!
//! The table is `device-kernels/include/api/table`, to which this crate's `table` is a link.
//! `device-kernels/README.md` gives its format. A mistake in it stops the build, and names the row.
//!
//! This crate is an internal part of `komorebi-rs`, which pins its exact version. Any release may
//! change it, so depend on `komorebi-rs` alone.

mod formula;
mod headers;
mod table;

use std::{env, fs, io, path::Path};

pub use headers::headers;
pub use table::{Entry, Section, Signature, Table};

/// For a target's build script: writes `$OUT_DIR/api.rs`, an expression of type `&[(&str, &str)]`
/// with the name and the text of each header that the table gives this target.
pub fn embed_headers(target: &str) -> io::Result<()> {
    write("api.rs", format!("&{:#?}", headers(&Table::load(), target)))
}

/// For the worker's build script: writes the SFPU's formulas to `$OUT_DIR/formulas.rs`.
pub fn embed_formulas() -> io::Result<()> {
    write("formulas.rs", formula::rust_source(&Table::load()))
}

fn write(name: &str, code: String) -> io::Result<()> {
    let folder = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("not a build script"))?;
    fs::write(Path::new(&folder).join(name), code)
}
