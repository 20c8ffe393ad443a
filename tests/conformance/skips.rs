//! The tests that wolfpine, the simulator of `scripts/with-metal-simulator`, cannot run.

use std::{
    env,
    io::{self, Write},
    path::Path,
};

use komorebi::Target;

use crate::target;

/// The start of each test's name, with the instruction that the simulator lacks for it.
const SKIPS: [(&str, &str); 2] = [
    ("block_floats", "UNPACR and PACR for bfp8 and bfp4"),
    ("unsigned_integers", "PACR for u16 and u32"),
];

/// Whether to skip `test`, which is in the table. A skip is printed, and `scripts/metal-report`
/// reads that line.
pub fn applies(test: &str) -> bool {
    let (_, instruction) = SKIPS.iter().find(|(name, _)| *name == test).expect("a listed test");
    // Tenstorrent's own simulator is a library, and wolfpine a folder.
    let simulator = env::var_os("TT_METAL_SIMULATOR").filter(|path| Path::new(path).is_dir());
    let skipped = target::is(Target::Metal) && simulator.is_some();
    if skipped {
        // The harness would swallow `eprintln!`.
        let _ = writeln!(io::stderr(), "skipped {test}: the simulator lacks {instruction}");
    }
    skipped
}
