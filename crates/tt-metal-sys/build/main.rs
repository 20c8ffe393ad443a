//! Builds the shim over the tt-metal that is installed, or records why there is none to use.

mod probe;

use std::{
    env, fs,
    io::{self, Error},
    path::{Path, PathBuf},
};

use probe::Installation;

fn main() -> io::Result<()> {
    println!("cargo:rerun-if-changed=shim");
    #[cfg(feature = "bindgen")]
    generate_bindings();
    // `{:?}` writes a string as a Rust literal.
    let found = match probe::find(variable, &["/usr/local", "/usr"].map(Path::new)) {
        Err(reason) => format!("Err({reason:?})"),
        Ok(installation) => {
            let shim = build_shim(&installation)?;
            let Installation { version, prefix, library, runtime_root } = &installation;
            println!("cargo:rerun-if-changed={}", library.display());
            let library_bytes = fs::metadata(library)?.len();
            format!(
                "Ok(Installation {{ version: {version:?}, prefix: {prefix:?}, \
                 runtime_root: {runtime_root:?}, library: {library:?}, \
                 library_bytes: {library_bytes}, shim: include_bytes!({shim:?}) }})"
            )
        }
    };
    fs::write(out_dir().join("installation.rs"), found)
}

fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").expect("cargo sets it").into()
}

fn variable(name: &str) -> Option<String> {
    println!("cargo:rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Compiles the shim against the installation's own headers, into a shared library.
fn build_shim(installation: &Installation) -> io::Result<PathBuf> {
    let Installation { version, prefix, library, runtime_root } = installation;
    let mut build = cc::Build::new();
    // The shim only forwards calls, and tt-metal's headers are slow to optimise further.
    build.cpp(true).std("c++20").pic(true).opt_level(1).debug(false).cargo_metadata(false);
    // The definitions that tt-metal's CMake targets give their users.
    build.define("FMT_HEADER_ONLY", "1").define("SPDLOG_FMT_EXTERNAL", None);
    // Both releases have the DRAM calls, and mark them for removal from a later one.
    build.flag("-Wno-deprecated-declarations");
    let host = ["include", "include/metalium-thirdparty"].map(|folder| prefix.join(folder));
    let firmware = ["hostdevcommon/api", "hw/inc", "hw/inc/internal/tt-1xx/blackhole"]
        .map(|folder| runtime_root.join("tt_metal").join(folder));
    // Naming the compiler's own folder again would break its `#include_next`.
    for folder in host.iter().chain(&firmware).filter(|folder| *folder != Path::new("/usr/include"))
    {
        build.flag("-isystem").flag(folder);
    }
    if let Some(folder) = library.parent() {
        build.flag("-L").flag(folder);
    }
    let shim = out_dir().join("libtt_metal_shim.so");
    let mut compiler = build.try_get_compiler().map_err(Error::other)?.to_command();
    compiler.args(["-shared", "-s", "shim/shim.cpp", "shim/firmware.cpp", "-ltt_metal", "-o"]);
    let output = compiler.arg(&shim).output()?;
    let messages = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        eprintln!("{messages}");
        return Err(Error::other(format!(
            "the shim does not compile against tt-metal {version} in {}; it needs g++ 12, clang 17 \
             or later, which CXX can name",
            prefix.display()
        )));
    }
    messages.lines().for_each(|line| println!("cargo:warning={line}"));
    Ok(shim)
}

#[cfg(feature = "bindgen")]
fn generate_bindings() {
    let out = out_dir().join("bindings.rs");
    bindgen::builder()
        .header("shim/tt_metal_shim.h")
        .allowlist_item("(ttm|TTM)_.*")
        .dynamic_library_name("Shim")
        .dynamic_link_require_all(true)
        .wrap_unsafe_ops(true)
        .prepend_enum_name(false)
        .derive_default(true)
        .layout_tests(false)
        .disable_header_comment()
        .raw_line("// Made by bindgen from shim/tt_metal_shim.h. Do not edit; see lib.rs.")
        .rust_edition(bindgen::RustEdition::Edition2024)
        .rust_target("1.89".parse().expect("a Rust version"))
        .generate()
        .expect("the header is plain C")
        .write_to_file(&out)
        .expect("OUT_DIR is writable");
    if variable("TT_METAL_SYS_UPDATE_BINDINGS").is_some() {
        std::fs::copy(&out, "src/bindings.rs").expect("the source folder is writable");
    }
}
