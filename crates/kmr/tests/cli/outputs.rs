//! What `kmr` writes: no output replaces an input or another output, and no result is lost.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
};

use crate::support::{Folder, Ran};

const JOB: &str = r#"version = 1
launches = [{ cores = 1 }]
program = { kernels = "kernels", include_dirs = ["include"] }
[tensors]
x = { file = "a.npy", format = "f32", expect = { file = "want.npy" } }
"#;

/// Inputs of every kind, with links to some of them.
fn inputs() -> Folder {
    let folder = Folder::new();
    for name in ["a.npy", "b.npy", "old.npy", "want.npy"] {
        folder.save(name, &[1, 1], &[3.0]);
    }
    folder.write("job.toml", JOB);
    folder.write("kernels/writer.cpp", "#include \"table.txt\"\nvoid kernel_main() {}");
    folder.write("kernels/handlers.h", "");
    folder.write("include/table.txt", "// Included.");
    let tensors = r#"{"w":{"dtype":"U8","shape":[1,1],"data_offsets":[0,1]}}"#;
    folder
        .write("model", [&(tensors.len() as u64).to_le_bytes(), tensors.as_bytes(), &[2]].concat());
    symlink("a.npy", folder.path("soft")).unwrap();
    symlink(".", folder.path("here")).unwrap();
    symlink("new.npy", folder.path("dangling")).unwrap();
    fs::hard_link(folder.path("b.npy"), folder.path("hard")).unwrap();
    folder
}

fn contents(folder: &Folder) -> Vec<(String, Option<Vec<u8>>)> {
    let deeper =
        ["kernels/writer.cpp", "kernels/handlers.h", "include/table.txt"].map(String::from);
    let names = folder.names().into_iter().chain(deeper);
    names.map(|name| (name.clone(), fs::read(folder.path(&name)).ok())).collect()
}

#[test]
fn no_output_of_an_op_replaces_an_input_or_another_output() {
    let folder = inputs();
    let before = contents(&folder);
    for (words, trace, phrase) in [
        ("matmul a.npy b.npy -o a.npy", "", "--output a.npy would replace the input a.npy"),
        ("matmul a.npy b.npy -o soft", "", "the input a.npy"),
        ("matmul soft b.npy -o here/a.npy", "", "the input soft"),
        ("matmul a.npy b.npy -o hard", "", "the input b.npy"),
        ("matmul a.npy b.npy --beta 1 --c old.npy -o old.npy", "", "the input old.npy"),
        ("gemv a.npy b.npy --bias old.npy -o c.npy --plot old.npy", "", "--plot old.npy would"),
        ("gemv model:w b.npy -o c.npy --trace model", "", "the input model"),
        ("apply a.npy b.npy --source", "b.npy", "KOMOREBI_TRACE b.npy would"),
        ("contract a.npy b.npy --axis 0 -o ./b.npy", "", "the input b.npy"),
        ("matmul a.npy b.npy -o c.npy", "here/c.npy", "two results"),
        ("matmul a.npy b.npy -o new.npy --trace dangling", "", "two results"),
        ("matmul a.npy a.npy -o b.npy --plot hard", "", "two results"),
    ] {
        Ran::of(folder.command(words).env("KOMOREBI_TRACE", trace)).fails(2, &[phrase]);
    }
    assert_eq!(contents(&folder), before);
}

#[test]
fn no_output_of_a_job_replaces_a_file_that_the_job_reads() {
    let folder = inputs();
    let read = ["job.toml", "soft", "want.npy", "kernels/writer.cpp", "kernels/handlers.h"];
    for input in read.into_iter().chain(["include/table.txt"]) {
        folder.write("job.toml", format!("{JOB}y = {{ shape = [1], save = '{input}' }}"));
        let before = contents(&folder);
        folder.kmr("run job.toml").fails(2, &["`save`", "would replace"]);
        folder.kmr("check job.toml").fails(2, &["`save`", "would replace"]);
        assert_eq!(contents(&folder), before);

        folder.write("job.toml", JOB);
        let before = contents(&folder);
        folder.kmr(&format!("run job.toml --trace {input}")).fails(2, &["would replace"]);
        folder.kmr(&format!("run job.toml --plot {input}")).fails(2, &["would replace"]);
        assert_eq!(contents(&folder), before);
    }
    let twice = "y = { shape = [1], save = 'new.npy' }\nz = { shape = [1], save = 'dangling' }";
    folder.job(&format!("{JOB}{twice}"), "").fails(2, &["two results", "job.toml:7:"]);

    // A kernel that does not compile leaves its headers unknown.
    folder.write("kernels/writer.cpp", "#include \"table.txt\"\nnot C++");
    folder.job(JOB, "--trace include/table.txt").fails(1, &["does not compile"]);
    assert_eq!(fs::read(folder.path("include/table.txt")).unwrap(), b"// Included.");
}

#[test]
fn a_file_that_standard_output_goes_to_is_not_replaced_and_a_device_is_shared() {
    let folder = inputs();
    for flag in ["", "--json"] {
        folder.write("log", "earlier\n");
        let log = File::options().append(true).open(folder.path("log")).unwrap();
        let mut command = folder.command(&format!("run job.toml --trace log {flag}"));
        Ran::of(command.stdout(log)).fails(2, &["standard output"]);
        assert!(fs::read(folder.path("log")).unwrap().starts_with(b"earlier\n"));
    }
    folder.kmr("run job.toml --trace /dev/null --plot /dev/null").succeeds();
}

#[test]
fn every_kind_of_output_keeps_its_mode_and_its_link() {
    let folder = inputs();
    folder.write("job.toml", format!("{JOB}y = {{ shape = [1], save = 'y.npy' }}"));
    let names = ["y.npy", "plot.svg", "trace.json", "named.json"];
    let real = |name: &str| folder.path(&format!("include/{name}"));
    names.iter().for_each(|name| symlink(real(name), folder.path(name)).unwrap());
    let run = || {
        let mut command = folder.command("run job.toml --plot plot.svg --trace trace.json");
        Ran::of(command.env("KOMOREBI_TRACE", "named.json")).succeeds();
    };
    run();
    for name in names {
        fs::set_permissions(real(name), Permissions::from_mode(0o666)).unwrap();
        fs::write(real(name), "old").unwrap();
    }
    run();
    for name in names {
        let file = fs::metadata(real(name)).unwrap();
        assert!(folder.path(name).is_symlink() && file.len() > 3, "{name}");
        assert_eq!(file.permissions().mode() & 0o777, 0o666, "{name}");
    }
}

#[test]
fn more_tensors_are_saved_than_files_can_be_open() {
    let folder = inputs();
    let tensors =
        (0..150).map(|n| format!("t{n} = {{ shape = [1], fill = {n}, save = 't{n}.npy' }}\n"));
    folder.write("job.toml", JOB.to_owned() + &tensors.collect::<String>());
    Ran::of(&mut folder.limited("ulimit -n 64", "run job.toml")).succeeds();
    assert!((0..150).all(|n| folder.load(&format!("t{n}.npy")).1 == [f64::from(n)]));
}

#[test]
fn closed_pipes_cost_no_result_and_change_no_exit_status() {
    let folder = inputs();
    let printing =
        "#include \"api/debug/dprint.h\"\n#warning look\nvoid kernel_main() { DPRINT(\"hi\\n\"); }";
    folder.write("kernels/writer.cpp", printing);
    for (expect, flags, status) in [(1, "", 0), (1, "--json", 0), (2, "", 1), (2, "--json", 1)] {
        let y = format!(
            "y = {{ shape = [1], format = 'f32', fill = 1, expect.fill = {expect}, save = 'y.npy' }}"
        );
        folder.write("job.toml", format!("{JOB}{y}"));
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let mut command = folder.command(&format!("run job.toml --format f32 {flags}"));
        command.env("KOMOREBI_TRACE", "t.json").env_remove("KOMOREBI_CXXFLAGS");
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(Ran::of(&mut command).status, status);
        assert_eq!(folder.load("y.npy").1, [1.0]);
        ["y.npy", "t.json"].iter().for_each(|name| fs::remove_file(folder.path(name)).unwrap());
    }
}
