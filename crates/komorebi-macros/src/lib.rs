//! The parts of `komorebi::include_kernels!` and `komorebi::handlers!` that have to look at the disk.
//!
//! This crate is an internal part of `komorebi-rs`, which pins its exact version. Any release may
//! change it, so depend on `komorebi-rs` alone.

mod header;
mod items;

use std::{
    env, fs, io,
    path::{self, Path, PathBuf},
};

use komorebi_device::cpp::handlers::layouts;
use proc_macro::{Group, TokenStream, TokenTree};

use header::Header;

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

/// The layout of each typed handler in the folder's `handlers.h`. There are none if that cannot be
/// found or read, which [`kernel_folder!`] or building the program reports.
#[proc_macro]
pub fn kernel_layouts(input: TokenStream) -> TokenStream {
    let folder = find(input, "kernel folder", Path::is_dir);
    let header = folder.and_then(|folder| Header::read(&folder.join("handlers.h"))).ok();
    let layouts = Vec::from_iter(header.iter().flat_map(|it| layouts(&it.contents.handlers)));
    let dependencies = header.filter(|_| !layouts.is_empty()).map(|it| it.dependencies());
    let code = format!("{{ {} &{layouts:?} }}", dependencies.unwrap_or_default());
    code.parse().expect("only string literals were put in")
}

/// Takes the path of the SDK's crate, a comma, and the path of a header.
#[proc_macro]
pub fn handlers(input: TokenStream) -> TokenStream {
    let mut input = input.into_iter();
    let sdk = TokenStream::from_iter(input.next());
    let code = find(input.skip(1).collect(), "header", Path::is_file)
        .and_then(|path| items::items(&Header::read(&path)?));
    let code = code.unwrap_or_else(|message| format!("::core::compile_error!({message:?});"));
    name_sdk(code.parse().expect("only plain names and literals were put in"), &sdk)
}

/// Puts `sdk` in the place of [`items::SDK`].
fn name_sdk(code: TokenStream, sdk: &TokenStream) -> TokenStream {
    let replace = |token| match token {
        TokenTree::Ident(name) if name.to_string() == items::SDK => sdk.clone(),
        TokenTree::Group(group) => {
            TokenTree::from(Group::new(group.delimiter(), name_sdk(group.stream(), sdk))).into()
        }
        other => other.into(),
    };
    code.into_iter().map(replace).collect()
}

fn expand(input: TokenStream, code: impl FnOnce(&Path) -> io::Result<String>) -> TokenStream {
    let code = find(input, "kernel folder", Path::is_dir).and_then(|folder| {
        code(&folder).map_err(|error| format!("cannot read {}: {error}", folder.display()))
    });
    let code = code.unwrap_or_else(|message| format!("::core::compile_error!({message:?})"));
    code.parse().expect("only string literals were put in")
}

fn package() -> PathBuf {
    env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default().into()
}

/// Looks beside the calling file, and then in its package's folder. `what` names the thing, and
/// `is_it` recognises one.
fn find(input: TokenStream, what: &str, is_it: fn(&Path) -> bool) -> Result<PathBuf, String> {
    let usage = || format!("give the path of the {what} as a plain string, with no escapes");
    let literal = match input.into_iter().next() {
        Some(TokenTree::Group(group)) => return find(group.stream(), what, is_it),
        Some(TokenTree::Literal(literal)) => literal,
        _ => return Err(usage()),
    };
    let text = literal.to_string();
    let name = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
    let name = name.filter(|name| !name.contains('\\')).ok_or_else(usage)?;
    let beside = literal.span().local_file().map(|file| file.with_file_name(name));
    let tried: Vec<_> = beside.into_iter().chain([package().join(name)]).collect();
    // The includes of a linked header are looked for beside the link, so that is not followed.
    let absolute =
        |path: &PathBuf| if path.is_dir() { path.canonicalize() } else { path::absolute(path) };
    let found = tried.iter().filter(|path| is_it(path)).find_map(|path| absolute(path).ok());
    found.ok_or_else(|| format!("there is no {what} at any of {tried:?}"))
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
