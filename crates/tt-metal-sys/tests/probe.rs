//! What the build script makes of the installations that it may meet.

use std::{fs, path::Path};

#[path = "../build/probe.rs"]
mod probe;

const VERSION_FILE: &str = "cmake/tt-metalium/tt-metalium-config-version.cmake";
const FIRMWARE: &str = "tt_metal/hw/inc/hostdev/dev_msgs.h";

fn put(folder: &Path, name: &str, text: &str) {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// What tt-metal's CMake files install under a prefix.
fn install(prefix: &Path, lib: &str, version: &str) {
    put(prefix, &format!("{lib}/libtt_metal.so"), "");
    put(prefix, &format!("{lib}/{VERSION_FILE}"), &format!("set(PACKAGE_VERSION \"{version}\")"));
    put(prefix, "include/tt-metalium/host_api.hpp", "");
    put(prefix, &format!("libexec/tt-metalium/{FIRMWARE}"), "");
}

fn find(variables: &[(&str, &Path)], system: &[&Path]) -> Result<probe::Installation, String> {
    let value = |name: &str| variables.iter().find(|(set, _)| *set == name);
    probe::find(|name| value(name).map(|(_, path)| path.display().to_string()), system)
}

#[track_caller]
fn assert_refused(found: Result<probe::Installation, String>, part: &str) {
    let message = found.unwrap_err();
    assert!(message.contains(part), "{message}");
}

#[test]
fn packages_are_found_unnamed_by_their_prefix_and_by_their_runtime_root() {
    let folder = tempfile::tempdir().unwrap();
    let [old, usr] = ["old", "usr"].map(|name| folder.path().join(name));
    let lib = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    install(&old, "lib", "0.59.0");
    install(&usr, &lib, "0.80.0");
    let wanted = Ok(probe::Installation {
        version: "0.80.0".into(),
        prefix: usr.clone(),
        library: usr.join(lib).join("libtt_metal.so"),
        runtime_root: usr.join("libexec/tt-metalium"),
    });
    assert_eq!(find(&[("CONDA_PREFIX", &old)], &[folder.path(), &usr]), wanted);
    assert_eq!(find(&[("TT_METAL_PREFIX", &usr), ("TT_METAL_HOME", &old)], &[]), wanted);
    assert_eq!(find(&[("TT_METAL_RUNTIME_ROOT", &usr.join("libexec/tt-metalium"))], &[]), wanted);
}

#[test]
fn a_source_tree_is_its_own_runtime_root_whether_it_or_its_build_folder_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let (tree, build) = (folder.path(), folder.path().join("build"));
    install(&tree.join("build_Release"), "lib", "0.81.1");
    std::os::unix::fs::symlink("build_Release", &build).unwrap();
    put(tree, "tt_metal/CMakeLists.txt", "");
    put(tree, FIRMWARE, "");
    for named in [("TT_METAL_HOME", tree), ("TT_METAL_PREFIX", &build)] {
        let found = find(&[named], &[]).unwrap();
        assert_eq!((&*found.prefix, &*found.runtime_root), (&*build, tree));
    }
}

#[test]
fn an_unsupported_version_is_named_whatever_the_user_states() {
    let (old, good) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    install(good.path(), "lib", "0.81.1");
    for version in ["0.59.0", "0.79.0", "0.82.0", "0.8.0", "0.810.0", "1.81.0"] {
        install(old.path(), "lib", version);
        let variables = [("TT_METAL_HOME", old.path()), ("TT_METAL_VERSION", "0.81.1".as_ref())];
        let said = format!("is version {version}, which is not supported");
        assert_refused(find(&variables, &[good.path()]), &said);
        assert_refused(find(&[], &[old.path()]), &said);
    }
}

#[test]
fn a_build_that_records_no_version_needs_the_users_word() {
    let prefix = tempfile::tempdir().unwrap();
    install(prefix.path(), "lib64", "0.0");
    assert_refused(find(&[], &[prefix.path()]), "TT_METAL_VERSION");
    let found = find(&[("TT_METAL_VERSION", "0.81".as_ref())], &[prefix.path()]);
    assert_eq!(found.unwrap().version, "0.81");
}

#[test]
fn each_missing_part_is_named_with_the_package_that_has_it() {
    let folder = tempfile::tempdir().unwrap();
    let (prefix, named) = (folder.path(), [("TT_METAL_PREFIX", folder.path())]);
    assert_refused(find(&[], &[prefix]), "no tt-metal was found");
    assert_refused(find(&named, &[]), "TT_METAL_PREFIX names");
    assert_refused(find(&[("TT_METAL_HOME", "tt-metal".as_ref())], &[]), "an absolute path");
    install(prefix, "lib", "0.81.1");
    fs::remove_dir_all(prefix.join("libexec")).unwrap();
    assert_refused(find(&named, &[]), "has no firmware");
    fs::remove_dir_all(prefix.join("include")).unwrap();
    assert_refused(find(&named, &[]), "tt-metalium-dev");
}
