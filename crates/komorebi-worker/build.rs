//! Compiles this crate once more as an optimised program, which the library embeds.
//!
//! Users do not inherit our profile, and an emulator at `opt-level = 0` is 300 times slower.

use std::{env, fs, path::PathBuf, process::Command};

fn main() {
    println!("cargo:rerun-if-changed=src");
    println!("cargo:rustc-check-cfg=cfg(worker_image)");
    komorebi_kernel_api::embed_formulas().expect("OUT_DIR can be written");
    let variable = |name: &str| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let target = variable("TARGET");
    let out = PathBuf::from(variable("OUT_DIR"));
    // CI builds this crate in several folders, and most need not compile the program again.
    println!("cargo:rerun-if-env-changed=KOMOREBI_WORKER_IMAGE");
    if let Some(image) = env::var_os("KOMOREBI_WORKER_IMAGE") {
        fs::copy(image, out.join("worker")).expect("KOMOREBI_WORKER_IMAGE names a file");
        return;
    }
    let compile = |arguments: &[&str], source: PathBuf| {
        let mut rustc = Command::new(variable("RUSTC"));
        rustc.args(["--edition=2024", "--cap-lints=allow", "--target", &target]);
        // Reports walk frame pointers from the worker's frames into the kernel's.
        rustc.args(["-Copt-level=3", "-Cpanic=abort", "-Cforce-frame-pointers=yes"]);
        rustc.args(["--extern=komorebi_tile", "--extern=komorebi_faults"]);
        rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
        rustc.args(arguments).arg("-L").arg(&out).arg("--out-dir").arg(&out).arg(source);
        assert!(rustc.status().is_ok_and(|status| status.success()), "{rustc:?} failed");
    };
    for name in ["komorebi_tile", "komorebi_faults"] {
        let sources = PathBuf::from(variable(&format!("DEP_{}_SRC", name.to_uppercase())));
        println!("cargo:rerun-if-changed={}", sources.display());
        compile(&["--crate-name", name, "--crate-type=rlib"], sources.join("lib.rs"));
    }
    let program = ["--crate-name=worker", "--crate-type=bin", "--cfg=worker_image"];
    let link = ["-Cstrip=debuginfo", "-Ccodegen-units=1"];
    compile(&[&program[..], &link].concat(), "src/lib.rs".into());
}
