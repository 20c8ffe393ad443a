//! Builds the shim over the tt-metal that is installed, or one that says that none is.

mod probe;

use std::{env, path::PathBuf, process::ExitCode};

use probe::Installation;

fn main() -> ExitCode {
    println!("cargo:rerun-if-changed=shim");
    #[cfg(feature = "bindgen")]
    generate_bindings();
    match find() {
        Ok(Some(installation)) => build_shim(&installation),
        Ok(None) => cc::Build::new().file("shim/absent.c").compile("tt_metal_shim"),
        Err(message) => {
            eprintln!("error: {message}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

fn variable(name: &str) -> Option<String> {
    println!("cargo:rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn find() -> Result<Option<Installation>, String> {
    let stated = variable("TT_METAL_VERSION");
    if let Some(prefix) = variable("TT_METAL_PREFIX") {
        return probe::inspect(prefix.as_ref(), stated.as_deref()).map(Some);
    }
    // A tt-metal that nobody asked for must not break the build.
    let usual = variable("CONDA_PREFIX").into_iter().chain(["/usr/local".into(), "/usr".into()]);
    for prefix in usual.map(PathBuf::from).filter(|prefix| probe::library_dir(prefix).is_some()) {
        match probe::inspect(&prefix, stated.as_deref()) {
            Ok(installation) => return Ok(Some(installation)),
            Err(message) => println!("cargo:warning=building without tt-metal: {message}"),
        }
    }
    Ok(None)
}

fn build_shim(Installation { include_dir, library_dir }: &Installation) {
    cc::Build::new()
        .cpp(true)
        .std("c++20")
        // The shim only forwards calls, and tt-metal's headers are slow to optimise.
        .opt_level(0)
        .debug(false)
        .define("FMT_HEADER_ONLY", "1")
        .define("SPDLOG_FMT_EXTERNAL", None)
        .define("TTM_VERSION", format!("\"{}\"", probe::SUPPORTED).as_str())
        .flag(format!("-isystem{}", include_dir.display()))
        .flag(format!("-isystem{}", include_dir.join("metalium-thirdparty").display()))
        .flag("-idiraftershim/compat")
        .file("shim/metal_0_59.cpp")
        .compile("tt_metal_shim");
    let library_dir = library_dir.display();
    println!("cargo:rerun-if-changed={library_dir}/libtt_metal.so");
    println!("cargo:rustc-link-search=native={library_dir}");
    println!("cargo:rustc-link-lib=dylib=tt_metal");
    println!("cargo:rustc-link-lib=dylib=device");
    println!("cargo:rustc-link-arg=-Wl,-rpath,{library_dir}");
    println!("cargo:lib_dir={library_dir}");
}

#[cfg(feature = "bindgen")]
fn generate_bindings() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("bindings.rs");
    bindgen::builder()
        .header("shim/tt_metal_shim.h")
        .allowlist_item("(ttm|TTM)_.*")
        .prepend_enum_name(false)
        .derive_default(true)
        .layout_tests(false)
        .merge_extern_blocks(true)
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
