//! No change to a kernel's files leaves the old kernel running, on any target.

use std::{fs, path::Path};

use komorebi::{Kernels, Program};
use test_support::{any_target, repository, stored, storing};

fn write(folder: &Path, name: &str, text: &str) {
    fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
    fs::write(folder.join(name), text).unwrap();
}

/// In a folder of this name, the kernel includes `value.h` and stores `VALUE`. That is 1 with these
/// files, and then 2, 3 and so on after each edit. An edit with no text deletes its file.
#[track_caller]
fn assert_follows(name: &str, files: &[(&str, &str)], edits: &[(&str, &str)]) {
    let top = tempfile::tempdir().unwrap();
    let folder = top.path().join(name);
    write(&folder, "writer.cpp", &format!("\u{feff}#include \"value.h\"\n{}", storing("VALUE")));
    files.iter().for_each(|(name, text)| write(&folder, name, text));
    let session = any_target().open().unwrap();
    let run = || stored(&session, Program::builder("edited").kernels(&folder)).unwrap();
    assert_eq!(run(), 1);
    for (expected, (name, text)) in (2..).zip(edits) {
        match *text {
            "" => fs::remove_file(folder.join(name)).unwrap(),
            _ => write(&folder, name, text),
        }
        assert_eq!(run(), expected, "after the edit of {name}");
    }
}

#[test]
fn a_file_that_is_only_tested_for_may_come_and_go() {
    let tests = "#if !__has_include(<b.h>)\n#define VALUE 3\n#elif __has_include(\"new/a.h\")
        #define VALUE 2\n#else\n#define VALUE 1\n#endif";
    assert_follows("k", &[("value.h", tests), ("b.h", "\n")], &[("new/a.h", "\n"), ("b.h", "")]);
}

#[test]
fn a_new_header_beside_its_includer_hides_one_that_was_already_read() {
    let files = [
        ("value.h", "#include \"setting.h\"\n#include \"sub/user.h\""),
        ("setting.h", "#pragma once\n#define VALUE 1"),
        ("sub/user.h", "#include \"setting.h\""),
    ];
    assert_follows("k", &files, &[("sub/setting.h", "#undef VALUE\n#define VALUE 2")]);
}

#[test]
fn a_header_under_a_system_header_is_watched_in_a_folder_with_an_odd_name() {
    let files =
        [("value.h", "#pragma GCC system_header\n#include \"in.h\""), ("in.h", "#define VALUE 1")];
    assert_follows("a\\ b\n#$:", &files, &[("in.h", "#define VALUE 2")]);
}

#[test]
fn headers_as_windows_saves_them_are_read_and_followed() {
    let files = [
        ("value.h", "\u{feff}#include \"sub/in.h\"\r\n"),
        ("sub/in.h", "\u{feff}#include \"../last.h\"\r\n"),
        ("last.h", "\u{feff}#define VALUE \\\r\n1\r\n"),
    ];
    assert_follows("k", &files, &[("last.h", "\u{feff}#define VALUE 2")]);
}

#[test]
fn a_name_that_a_macro_gives_is_followed() {
    let tests = "#define HAS(name) __has_include(name)\n#if HAS(\"a.h\")\n#define VALUE 2\n#else
        #define VALUE 1\n#endif";
    assert_follows("k", &[("value.h", tests)], &[("a.h", "\n")]);
}

/// This is what `include_kernels!` does in a release build.
#[test]
fn embedded_kernels_give_way_to_their_folder_once_it_has_gained_a_source() {
    let folder = repository("examples/handlers/kernels").canonicalize().unwrap();
    let handler = |files: &[(&str, &str)]| {
        let kernels = Kernels::embedded("kernels", files);
        let kernels = kernels.unless_outdated(folder.to_str().unwrap(), &["cpp", "h"]);
        Program::builder("p").kernels(kernels).build().unwrap().handler("multiply")
    };
    assert_eq!(handler(&[("writer.cpp", ""), ("handlers.h", "")]), None);
    assert_eq!(handler(&[("writer.cpp", "")]), Some(2));
}
