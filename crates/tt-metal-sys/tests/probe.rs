//! What the build script makes of the installations that it may meet.

use std::{fs, path::Path};

#[path = "../build/probe.rs"]
mod probe;

fn put(prefix: &Path, name: &str, text: &str) {
    let path = prefix.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn installed(cmake_version: &str) -> tempfile::TempDir {
    let prefix = tempfile::tempdir().unwrap();
    put(prefix.path(), "lib/libtt_metal.so", "");
    put(prefix.path(), "include/tt-metalium/host_api.hpp", "");
    let text = format!("set(PACKAGE_VERSION \"{cmake_version}\")\n");
    put(prefix.path(), "lib/cmake/tt-metalium/tt-metalium-config-version.cmake", &text);
    prefix
}

#[test]
fn an_unsupported_version_is_named_whatever_the_user_states() {
    let message = probe::inspect(installed("0.81.1").path(), Some("0.59.0")).unwrap_err();
    assert!(message.contains("is version 0.81.1, and only 0.59.0 is supported"), "{message}");
}

#[test]
fn a_build_without_a_version_needs_condas_record_or_the_users_word() {
    let prefix = installed("0.0");
    assert!(probe::inspect(prefix.path(), None).unwrap_err().contains("TT_METAL_VERSION"));
    assert!(probe::inspect(prefix.path(), Some("0.59.0")).is_ok());
    put(prefix.path(), "conda-meta/tt-metalium-0.59.0-py310_0.json", "");
    let found = probe::inspect(prefix.path(), None).unwrap();
    assert_eq!(found.include_dir, prefix.path().join("include"));
    assert_eq!(found.library_dir, prefix.path().join("lib"));
}

#[test]
fn a_prefix_without_tt_metal_is_refused() {
    let message = probe::inspect(tempfile::tempdir().unwrap().path(), None).unwrap_err();
    assert!(message.starts_with("no tt-metal is installed in"), "{message}");
}
