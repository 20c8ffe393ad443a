//! The part of `komorebi::include_kernels!` that has to look at the disk.
//!
//! This crate is an internal part of `komorebi-rs`, which pins its exact version. Any release may
//! change it, so depend on `komorebi-rs` alone.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use proc_macro::{TokenStream, TokenTree};

const SOURCES: [&str; 8] = ["c", "cc", "cpp", "h", "hh", "hpp", "inc", "inl"];

/// The folder's absolute path.
#[proc_macro]
pub fn kernel_folder(input: TokenStream) -> TokenStream {
    expand(input, |folder| Ok(format!("{:?}", folder.to_string_lossy())))
}

/// The folder's path within its package, the name and text of each source under it, and the
/// extensions that count as sources.
#[proc_macro]
pub fn kernel_files(input: TokenStream) -> TokenStream {
    expand(input, |folder| {
        let mut files = Vec::new();
        list(folder, &mut files)?;
        files.sort();
        let entry = |file: &PathBuf| {
            let name = file.strip_prefix(folder).unwrap_or(file).to_string_lossy();
            format!("({name:?}, ::core::include_str!({:?})),", file.to_string_lossy())
        };
        let label = folder.strip_prefix(package().canonicalize()?).unwrap_or("kernels".as_ref());
        let entries: String = files.iter().map(entry).collect();
        Ok(format!("({:?}, &[{entries}], &{SOURCES:?})", label.to_string_lossy()))
    })
}

fn expand(input: TokenStream, code: impl FnOnce(&Path) -> io::Result<String>) -> TokenStream {
    let code = find(input).and_then(|folder| {
        code(&folder).map_err(|error| format!("cannot read {}: {error}", folder.display()))
    });
    let code = code.unwrap_or_else(|message| format!("::core::compile_error!({message:?})"));
    code.parse().expect("only string literals were put in")
}

fn package() -> PathBuf {
    env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default().into()
}

/// Looks beside the calling file, and then in its package's folder.
fn find(input: TokenStream) -> Result<PathBuf, String> {
    let usage = "give the folder as a plain string, such as \"kernels\"";
    let literal = match input.into_iter().next() {
        Some(TokenTree::Group(group)) => return find(group.stream()),
        Some(TokenTree::Literal(literal)) => literal,
        _ => return Err(usage.into()),
    };
    let text = literal.to_string();
    let name = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
    let name = name.filter(|name| !name.contains('\\')).ok_or(usage)?;
    let beside = literal.span().local_file().map(|file| file.with_file_name(name));
    let tried: Vec<_> = beside.into_iter().chain([package().join(name)]).collect();
    let found = tried.iter().filter(|path| path.is_dir()).find_map(|path| path.canonicalize().ok());
    found.ok_or_else(|| format!("there is no kernel folder at any of {tried:?}"))
}

fn list(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            list(&path, files)?;
        } else if path.extension().is_some_and(|end| SOURCES.iter().any(|source| end == *source)) {
            files.push(path);
        }
    }
    Ok(())
}
