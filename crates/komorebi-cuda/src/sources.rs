//! The files that NVRTC may read for a kernel, and copies of them that it can read.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use komorebi_device::{
    KernelSpec,
    cpp::includes::{self, Reachable, Scan},
};

/// NVRTC takes a byte-order mark for stray characters.
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Every path at which a compile may look for a file. NVRTC does not say, so this follows each
/// include. `own` is the folder of the target's headers, and `prelude` the one that comes first.
pub fn reachable(spec: &KernelSpec, own: &Path, prelude: &str) -> Reachable {
    // NVRTC looks beside the source for every header.
    let folders = spec.source.parent().into_iter().chain(spec.include_dirs.iter().map(|it| &**it));
    let folders: Vec<_> = folders.chain([own]).map(Path::to_owned).collect();
    let preludes = folders.iter().map(|folder| folder.join(prelude));
    let first = Vec::from_iter(preludes.chain([spec.source.clone()]));
    let mut found = includes::reachable(&first, &folders);
    let defines = spec.defines.iter().map(|(name, value)| format!("#define {name} {value}\n"));
    found.incomplete |= includes::scan(String::from_iter(defines).as_bytes()) != Scan::default();
    found
}

/// An absolute path's place in a copy of the file system under `root`.
pub fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// If any of the files starts with a byte-order mark, copies them all [`under`] `root` without one.
/// Returns whether that gave a true copy, which a link that is left by `..` can prevent.
pub fn copy_unmarked(found: &Reachable, root: &Path) -> bool {
    let is_marked = |file| fs::read(file).is_ok_and(|text| text.starts_with(BYTE_ORDER_MARK));
    let unmarked = |file: &Path| {
        let text = fs::read(file).ok()?;
        Some(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&text).to_vec())
    };
    let stays_under_root = |place: &Path| {
        let step = |depth: usize, part| match part {
            Component::ParentDir => depth.checked_sub(1),
            Component::Normal(_) => Some(depth + 1),
            _ => Some(depth),
        };
        place.components().try_fold(0, step).is_some()
    };
    let copy = |place: &Path| {
        let to = under(root, place);
        stays_under_root(place).then_some(())?;
        fs::create_dir_all(to.parent()?).ok()?;
        fs::write(to, unmarked(place)?).ok()
    };
    let places = || found.places.iter().map(PathBuf::as_path);
    found.files.iter().any(is_marked)
        && places().filter(|place| place.is_file()).all(|place| copy(place).is_some())
        && places().all(|place| fs::read(under(root, place)).ok() == unmarked(place))
}
