//! Gives the emulator's worker the path of these sources, as `DEP_KOMOREBI_FAULTS_SRC`.

fn main() {
    let root = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets CARGO_MANIFEST_DIR");
    println!("cargo:src={root}/src\ncargo:rerun-if-changed=build.rs");
}
