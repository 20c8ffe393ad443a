//! Copies of the examples with a page's `diff` applied.
//!
//! All edited programs are modules of one executable, so they cost one link. An example has one
//! copy, which its edits take turns in, so that a kernel which an edit leaves alone is not compiled
//! again.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use test_support::repository;

use crate::page::indent;

/// The text of each file of an example, by its path within the example.
pub type Files = BTreeMap<PathBuf, String>;

fn read_into(files: &mut Files, root: &Path, folder: &Path) {
    for entry in fs::read_dir(root.join(folder)).unwrap() {
        let name = folder.join(entry.unwrap().file_name());
        if root.join(&name).is_dir() {
            read_into(files, root, &name);
        } else {
            files.insert(name.clone(), fs::read_to_string(root.join(name)).unwrap());
        }
    }
}

/// An example's files after an edit, in which `@@ FILE` starts each change.
pub fn apply(example: &str, edit: &[String]) -> Result<Files, String> {
    let mut files = Files::new();
    read_into(&mut files, &repository("examples").join(example), Path::new(""));
    for change in edit.chunk_by(|_, line| !line.starts_with("@@")) {
        let file = change[0].strip_prefix("@@ ").ok_or("a diff starts with `@@ FILE`")?;
        let side = |other: char| {
            let lines = change[1..].iter().filter(move |line| !line.starts_with(other));
            lines.map(|line| line.get(1..).unwrap_or("")).collect::<Vec<_>>()
        };
        let text = files.entry(file.into()).or_default();
        *text = replace(text, &side('+'), &side('-')).map_err(|why| format!("{file}: {why}"))?;
    }
    Ok(files)
}

/// The old lines must stand once in the text, where they may be indented further.
fn replace(text: &str, old: &[&str], new: &[&str]) -> Result<String, String> {
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    let stands_at = |at: &usize| {
        let there = lines.get(*at..at + old.len());
        there.is_some_and(|there| there.iter().zip(old).all(|(a, b)| a.trim() == b.trim()))
    };
    let found: Vec<_> = (0..=lines.len()).filter(stands_at).collect();
    let [at] = found[..] else {
        return Err(format!("these lines stand {} times:\n{}", found.len(), old.join("\n")));
    };
    let filled = lines[at..].iter().zip(old).find(|(_, old)| !old.is_empty());
    let margin = " ".repeat(filled.map_or(0, |(a, b)| indent(a).saturating_sub(indent(b))));
    let new = new.iter().map(|line| format!("{margin}{line}").trim_end().to_owned());
    lines.splice(at..at + old.len(), new);
    Ok(lines.join("\n") + "\n")
}

/// The folder that stands for the repository.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("book")
}

/// Leaves a file alone that already has this text.
fn write(path: &Path, text: &str) {
    if fs::read_to_string(path).ok().as_deref() != Some(text) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

/// The name of the module that has this `main.rs`.
pub fn module(example: &str, files: &Files) -> String {
    format!("{example}_{:.12}", blake3::hash(files[Path::new("main.rs")].as_bytes()).to_hex())
}

/// Makes the example's copy hold these files.
pub fn install(example: &str, files: &Files) {
    for (name, text) in files {
        write(&root().join("examples").join(example).join(name), text);
    }
}

/// Builds an executable that runs the module which `LESSON` names.
pub fn build(programs: &[(&str, &Files)], library: &Path) -> PathBuf {
    let _ = fs::remove_dir_all(root().join("examples"));
    let mut modules = BTreeSet::new();
    for &(example, files) in programs {
        let module = module(example, files);
        let start = "pub fn start() -> ::std::process::ExitCode {
            ::std::process::Termination::report(main()) }";
        let path = format!("examples/{example}/{module}.rs");
        install(example, files);
        write(&root().join(&path), &format!("{}{start}\n", files[Path::new("main.rs")]));
        modules.insert((module, path));
    }
    let (mut source, mut arms) = (String::new(), String::new());
    for (module, path) in modules {
        source += &format!("#[path = {path:?}] mod {module};\n");
        arms += &format!("{module:?} => {module}::start(),\n");
    }
    source +=
        "fn main() -> std::process::ExitCode { match &*std::env::var(\"LESSON\").unwrap() {\n";
    write(&root().join("edited.rs"), &format!("{source}{arms}_ => unreachable!() }} }}\n"));

    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["edited.rs", "--edition=2024", "-Awarnings", "-Cincremental=incremental"]);
    rustc.args(["-Cstrip=debuginfo", "--extern", &format!("komorebi={}", library.display())]);
    rustc.arg("-L").arg(env::current_exe().unwrap().parent().unwrap());
    let output = rustc.current_dir(root()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    root().join("edited")
}
