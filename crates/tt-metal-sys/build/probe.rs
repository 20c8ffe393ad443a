//! Finds an installation of tt-metal, and which version it is.
//!
//! tt-metal's CMake files install `lib`, `include` and `libexec/tt-metalium` under a prefix. Its
//! packages have the prefix `/usr`, and `build_metal.sh` has the source tree's `build`.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// The releases that the shim is written for. tt-metal's C++ interface changes with every release.
const SUPPORTED: [&str; 2] = ["0.80", "0.81"];
const WANTED: &str = "tt-metal 0.80 or 0.81";

/// The runtime root under a prefix.
const INSTALLED_ROOT: &str = "libexec/tt-metalium";

/// A tt-metal of a supported version.
#[derive(Debug, PartialEq)]
pub struct Installation {
    pub version: String,
    /// Holds `include` and the library's folder.
    pub prefix: PathBuf,
    pub library: PathBuf,
    /// Holds the firmware and the kernels' headers, in `tt_metal` and `runtime`.
    pub runtime_root: PathBuf,
}

/// Why a folder cannot be used.
#[derive(Debug, PartialEq)]
enum Problem {
    NoLibrary,
    Unusable(String),
}

/// Looks where `variable` points, and then in the `system` prefixes. The error says what to do.
pub fn find(
    variable: impl Fn(&str) -> Option<String>,
    system: &[&Path],
) -> Result<Installation, String> {
    let stated = variable("TT_METAL_VERSION");
    let named = ["TT_METAL_PREFIX", "TT_METAL_HOME", "TT_METAL_RUNTIME_ROOT"];
    // Using another tt-metal than the one that the user named would be a surprise.
    if let Some((name, folder)) = named.iter().find_map(|name| Some((name, variable(name)?))) {
        if !Path::new(&folder).is_absolute() {
            return Err(format!("{name} is `{folder}`; set it to an absolute path"));
        }
        return inspect(folder.as_ref(), stated.as_deref()).map_err(|problem| match problem {
            Problem::Unusable(message) => message,
            Problem::NoLibrary => format!(
                "{name} names {folder}, which holds no tt-metal: neither lib/libtt_metal.so nor \
                 build/lib/libtt_metal.so; set TT_METAL_PREFIX to an install prefix of {WANTED}, \
                 or to a source tree in which build_metal.sh has run"
            ),
        });
    }
    let conda = variable("CONDA_PREFIX").map(PathBuf::from);
    let mut first_problem = None;
    for folder in conda.as_deref().iter().chain(system) {
        match inspect(folder, stated.as_deref()) {
            Ok(installation) => return Ok(installation),
            Err(Problem::Unusable(message)) => first_problem = first_problem.or(Some(message)),
            Err(Problem::NoLibrary) => {}
        }
    }
    Err(first_problem.unwrap_or_else(|| {
        format!(
            "no tt-metal was found; install {WANTED} (the packages tt-metalium and \
             tt-metalium-dev, or a source tree that TT_METAL_HOME names), or use \
             `scripts/with-metal-simulator`, which installs it with a simulator"
        )
    }))
}

/// `folder` is a source tree, an install prefix, or the runtime root under one.
fn inspect(folder: &Path, stated: Option<&str>) -> Result<Installation, Problem> {
    let is_source_tree = |folder: &&Path| folder.join("tt_metal/CMakeLists.txt").is_file();
    let above_root = folder.ancestors().nth(2).filter(|_| folder.ends_with(INSTALLED_ROOT));
    let (prefix, library) = [folder.to_owned(), folder.join("build")]
        .into_iter()
        .chain(above_root.map(Path::to_owned))
        .find_map(|prefix| library_under(&prefix).map(|library| (prefix, library)))
        .ok_or(Problem::NoLibrary)?;
    // A source tree has the compiler, which its build folder's copy of the runtime root lacks.
    let source_tree = prefix.parent().filter(is_source_tree);
    let runtime_root = source_tree.map_or_else(|| prefix.join(INSTALLED_ROOT), Path::to_owned);

    let unusable = |problem: String| {
        Err(Problem::Unusable(format!("the tt-metal in {} {problem}", prefix.display())))
    };
    if !prefix.join("include/tt-metalium/host_api.hpp").is_file() {
        return unusable(
            "has no headers in include/tt-metalium; install the package tt-metalium-dev, or in a \
             source tree run build_metal.sh. The ttnn wheel alone is not enough"
                .to_owned(),
        );
    }
    let Some(version) = cmake_version(&library).or(stated.map(str::to_owned)) else {
        return unusable(format!(
            "does not record its version; if it is {WANTED}, state which, such as \
             TT_METAL_VERSION=0.81.1"
        ));
    };
    if !SUPPORTED.iter().any(|release| version.split('.').take(2).eq(release.split('.'))) {
        return unusable(format!(
            "is version {version}, which is not supported; install {WANTED} and set \
             TT_METAL_PREFIX to its folder"
        ));
    }
    if !runtime_root.join("tt_metal/hw/inc/hostdev/dev_msgs.h").is_file() {
        return unusable(format!(
            "has no firmware in {}; install the package tt-metalium",
            runtime_root.display()
        ));
    }
    Ok(Installation { version, prefix, library, runtime_root })
}

fn library_under(prefix: &Path) -> Option<PathBuf> {
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let folders = ["lib", "lib64", &multiarch];
    folders
        .map(|folder| prefix.join(folder).join("libtt_metal.so"))
        .into_iter()
        .find(|p| p.exists())
}

fn cmake_version(library: &Path) -> Option<String> {
    let file = library.with_file_name("cmake/tt-metalium/tt-metalium-config-version.cmake");
    let text = fs::read_to_string(file).ok()?;
    let (version, _) = text.split_once("set(PACKAGE_VERSION \"")?.1.split_once('"')?;
    // A build from a shallow clone, or from outside git, calls itself 0.0.
    (!version.trim_matches(['0', '.']).is_empty()).then(|| version.to_owned())
}
