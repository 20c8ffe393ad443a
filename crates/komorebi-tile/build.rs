//! Tells dependents where this crate's sources are, as `DEP_KOMOREBI_TILE_SRC`, so that the
//! emulator's worker can compile them optimised whatever the user's profile.

fn main() {
    let root = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets CARGO_MANIFEST_DIR");
    println!("cargo:src={}", std::path::Path::new(&root).join("src").display());
    println!("cargo:rerun-if-changed=build.rs");
}
