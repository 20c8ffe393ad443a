//! For build scripts: turns a folder of C++ into a table that [`Cache::unpack`] takes.
//!
//! [`Cache::unpack`]: crate::Cache::unpack

use std::{env, fmt::Write, fs, io, path::Path};

/// Writes `$OUT_DIR/<table>`, an expression of type `&[(&str, &str)]` with the relative path and
/// the text of every file under `folder`, a path inside the package.
pub fn folder(folder: &str, table: &str) -> io::Result<()> {
    let variable = |name| env::var_os(name).ok_or_else(|| io::Error::other("not a build script"));
    let root = Path::new(&variable("CARGO_MANIFEST_DIR")?).join(folder);
    println!("cargo:rerun-if-changed={folder}");
    let mut names = Vec::new();
    list(&root, "", &mut names)?;
    names.sort();
    let mut code = String::from("&[\n");
    for name in names {
        let path = format!("/{folder}/{name}");
        let text = format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))");
        writeln!(code, "({name:?}, {text}),").map_err(io::Error::other)?;
    }
    fs::write(Path::new(&variable("OUT_DIR")?).join(table), code + "]")
}

fn list(folder: &Path, prefix: &str, names: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.path().is_dir() {
            list(&entry.path(), &format!("{name}/"), names)?;
        } else if [".h", ".hpp", ".c", ".cpp"].iter().any(|end| name.ends_with(end)) {
            names.push(name);
        }
    }
    Ok(())
}
