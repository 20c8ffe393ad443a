//! `kmr new`: writes a Cargo project that runs and tests a small program.

mod editor;
mod sdk;

use std::{
    fs, io,
    path::{self, Path},
};

use crate::{Failure, Outcome, Result, cli::New, failure::shown};
use sdk::Sdk;

macro_rules! template {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../template/", $name)))),*] };
}

const TEMPLATE: [(&str, &str); 5] = template!(
    "src/main.rs",
    "kernels/handlers.h",
    "kernels/reader.cpp",
    "kernels/compute.cpp",
    "kernels/writer.cpp"
);

const LONGEST_NAME: usize = 64;
/// Cargo's own folders, Rust's own crates, and the library that the project uses.
const TAKEN: &str =
    "build deps examples incremental alloc core proc_macro std test komorebi komorebi_rs";

const BUILD_SCRIPT: &str = r#"//! Cargo notices an edit to a kernel by itself, but not a file that is added to the folder.

fn main() {
    println!("cargo:rerun-if-changed=kernels");
}
"#;

pub fn create(given: &New, outcome: &mut Outcome) -> Result<()> {
    let name = package_name(&given.name)?;
    let folder = path::absolute(&given.name).map_err(|error| cannot_make(&given.name, error))?;
    check_place(&folder, &given.name)?;
    let sdk = Sdk::choose(given.sdk.as_deref())?;

    let mut files = editor::files();
    files.extend(TEMPLATE.map(|(name, text)| (name.into(), text.into())));
    files.push(("Cargo.toml".into(), manifest(name, &sdk)));
    files.push(("build.rs".into(), BUILD_SCRIPT.into()));
    files.push((".gitignore".into(), "/target\n".into()));
    files.push(("rustfmt.toml".into(), "use_small_heuristics = \"Max\"\n".into()));
    files.extend(sdk.lock().map(|lock| ("Cargo.lock".into(), lock)));

    // This fails for whatever is there, so all that the folder holds afterwards is ours.
    fs::create_dir(&folder).map_err(|error| cannot_make(&given.name, error))?;
    if let Err(error) = files.iter().try_for_each(|(name, text)| write(&folder.join(name), text)) {
        let _ = fs::remove_dir_all(&folder);
        return Err(cannot_make(&given.name, error));
    }
    outcome.notes.push(format!("made `{name}`, with the SDK at {sdk}"));
    outcome.notes.push("in its folder, try `cargo run` and `cargo test`".into());
    outcome.project = Some(folder.display().to_string());
    Ok(())
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, text)
}

/// The last part of the path, if Cargo can build a program of that name.
fn package_name(path: &Path) -> Result<&str> {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let plain = |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
    let problem = if !name.starts_with(|first: char| first.is_ascii_alphabetic())
        || !name.chars().all(plain)
        || name.len() > LONGEST_NAME
    {
        format!("give up to {LONGEST_NAME} ASCII letters, digits, `_` and `-`, with a letter first")
    } else if TAKEN.split(' ').any(|taken| taken == name.replace('-', "_")) {
        "Cargo, Rust or the SDK has a use for that name; give another".into()
    } else {
        return Ok(name);
    };
    let path = shown(&path.to_string_lossy());
    Err(Failure::usage(format!("`{path}` cannot name a project: {problem}")))
}

/// Refuses a place in which the project could be written and then not built.
fn check_place(folder: &Path, given: &Path) -> Result<()> {
    let parent = folder.parent().unwrap_or(folder);
    let parent = parent.canonicalize().map_err(|error| cannot_make(given, error))?;
    let problem = match parent.to_str() {
        None => "is not UTF-8",
        Some(text) if text.contains(':') => "has a `:`",
        Some(text) if text.contains(char::is_control) => "has a control character",
        Some(_) => return Ok(()),
    };
    Err(Failure::file(format!(
        "Cargo cannot build in `{}`, whose path {problem}; make the project elsewhere",
        shown(&parent.to_string_lossy())
    )))
}

fn cannot_make(path: &Path, error: io::Error) -> Failure {
    let why = match error.kind() {
        io::ErrorKind::AlreadyExists => "it exists already; give another name, or remove it".into(),
        io::ErrorKind::NotFound => "the folder above it does not exist; make that first".into(),
        _ => error.to_string(),
    };
    Failure::file(format!("cannot make `{}`: {why}", shown(&path.to_string_lossy())))
}

fn manifest(name: &str, sdk: &Sdk) -> String {
    format!(
        r#"[package]
name = "{name}"
version = "0.1.0"
edition = "2024"

[features]
# Real tt-metal, for a card or its simulator.
metal = ["komorebi-rs/metal"]
# An NVIDIA GPU.
cuda = ["komorebi-rs/cuda"]

[dependencies]
komorebi-rs = {{ {} }}

[profile.dev]
debug = "line-tables-only"

# The project stands alone, even in a folder of another workspace.
[workspace]
"#,
        sdk.source()
    )
}
