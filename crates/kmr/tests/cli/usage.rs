//! Flags, exit statuses, standard output, and `kmr doctor`.

use crate::support::{Folder, Ran};

#[test]
fn a_usage_error_is_one_json_object_too() {
    for words in ["--json", "run --json", "matmul a b --json", "run j --cores 0 --json", "--json x"]
    {
        let ran = Folder::new().kmr(words).fails(2, &["error"]);
        assert_eq!(ran.json()["error"]["code"], "usage", "{words}");
    }
}

#[test]
fn help_and_version_succeed() {
    assert!(Folder::new().kmr("--help").succeeds().stdout.contains("Exit status"));
    assert!(Folder::new().kmr("--version").succeeds().stdout.contains(env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_closed_standard_output_is_no_error() {
    for words in ["doctor --target emulator", "doctor --target emulator --json", "--help"] {
        let (folder, (_, writer)) = (Folder::new(), std::io::pipe().unwrap());
        assert_eq!(Ran::of(folder.command(words).stdout(writer)).succeeds().stderr, "");
    }
}

#[test]
fn the_doctor_runs_a_program_on_the_emulator() {
    let found = Folder::new().kmr("doctor --target emulator --json").succeeds().json();
    assert_eq!(found["targets"][0]["works"], true);
    assert_eq!(found["targets"][0]["machine"]["cores"], 8);
}

#[test]
fn the_doctor_names_a_missing_compiler() {
    let folder = Folder::new();
    let mut command = folder.command("doctor --target emulator");
    command.env("PATH", folder.path("none")).env_remove("CXX");
    let ran = Ran::of(&mut command).fails(1, &["g++"]);
    assert!(ran.stdout.starts_with("emulator: does not work"), "{}", ran.stdout);
}

#[test]
fn a_variable_with_a_bad_value_is_named_and_never_ignored() {
    let values = [("KOMOREBI_POISON", "2"), ("KOMOREBI_SCALAR", "yes"), ("KOMOREBI_GRID", "12")];
    for (name, value) in values {
        let folder = Folder::new();
        let mut command = folder.command("doctor --target emulator");
        let ran = Ran::of(command.env(name, value)).fails(1, &[]);
        assert!(ran.stdout.contains(&format!("{name} cannot be `{value}`")), "{}", ran.stdout);
    }
}

#[test]
fn too_many_counts_are_refused_before_any_file_is_read() {
    let counts = vec!["1"; 1025].join(",");
    for start in ["matmul gone gone -o c.npy", "run gone"] {
        let ran = Folder::new().kmr(&format!("{start} --cores {counts}"));
        ran.fails(2, &["1025 counts, and the limit is 1024"]);
    }
}
