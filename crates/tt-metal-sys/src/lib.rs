//! Raw bindings to Tenstorrent's tt-metal host runtime, versions 0.80 and 0.81.
//!
//! tt-metal's interface is C++ and changes with every release, so this crate binds a small C
//! interface of its own, `shim/tt_metal_shim.h`. The build compiles a shim that implements it against
//! the headers of the installed tt-metal. It has run on a simulator, and never on a card.
//!
//! The shim is a shared library that is embedded in the program. [`load`] loads tt-metal and then
//! the shim, so a program needs no rpath or `LD_LIBRARY_PATH`, and starts even where tt-metal is
//! missing.
//!
//! No exception leaves the shim. It trusts its arguments as tt-metal does: an address outside a
//! core's L1 is not refused. Calls must not overlap, but may come from any thread.
//!
//! The interface is what `komorebi-rs` needs. That pins this crate's exact version, and any release
//! may change it.
//!
//! # Finding tt-metal
//!
//! | Variable, when building | Meaning |
//! |---|---|
//! | `TT_METAL_PREFIX`, or else `TT_METAL_HOME`, or else `TT_METAL_RUNTIME_ROOT` | A built source tree, or an install prefix. With none set, the active conda environment, `/usr/local` and `/usr` are tried |
//! | `TT_METAL_VERSION` | The version of an installation that does not record its own |
//!
//! Without a usable tt-metal the crate still builds, and [`load`] says what is wrong.
//!
//! # After changing the header
//!
//! `TT_METAL_SYS_UPDATE_BINDINGS=1 cargo build -p tt-metal-sys --features bindgen` rewrites
//! `src/bindings.rs`. With that feature, a test fails if the file is out of date.

#[allow(non_camel_case_types, unsafe_code, missing_docs, clippy::all)]
#[allow(clippy::undocumented_unsafe_blocks)]
#[rustfmt::skip]
mod bindings;

mod loader;

pub use bindings::*;
pub use loader::{Installation, LoadError, installation, load};

#[cfg(all(test, feature = "bindgen"))]
#[test]
fn the_checked_in_bindings_are_current() {
    // rustfmt lays them out, and its versions differ.
    let tokens = |text: &str| text.replace(|c: char| c.is_whitespace() || c == ',', "");
    let fresh = include_str!(concat!(env!("OUT_DIR"), "/bindings.rs"));
    assert!(tokens(fresh) == tokens(include_str!("bindings.rs")), "see lib.rs for how to update");
}
