//! Has cargo bring examples up to date.

use std::{collections::BTreeMap, env, path::PathBuf, process::Command};

use serde_json::Value;
use test_support::repository;

/// What cargo made.
#[derive(Default)]
pub struct Built {
    pub examples: BTreeMap<String, PathBuf>,
    /// The `rlib` of this crate.
    pub library: PathBuf,
}

pub fn build<'a>(names: impl IntoIterator<Item = &'a String>) -> Built {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--workspace", "--message-format=json-render-diagnostics"]);
    cargo.args(names.into_iter().flat_map(|name| ["--example", name]));
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    // This test's own package variables would make build scripts that watch them run again.
    for (name, _) in env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let output = cargo.current_dir(repository("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let mut built = Built::default();
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let message: Value = serde_json::from_str(line).unwrap();
        let (target, file) = (&message["target"], message["filenames"][0].as_str());
        match (target["kind"][0].as_str(), target["name"].as_str(), file) {
            (Some("example"), Some(name), Some(file)) => {
                built.examples.insert(name.into(), file.into());
            }
            (Some("lib"), Some("komorebi"), Some(file)) => built.library = file.into(),
            _ => {}
        }
    }
    built
}
