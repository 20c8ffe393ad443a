//! The C++ of `device-kernels/ops`, which the build script embeds.

use crate::Kernels;

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/ops.rs"));

/// The files of one op's folder. They can include the shared ones as `common/NAME`.
pub(super) fn kernels(op: &str) -> Kernels {
    let files: Vec<_> = FILES
        .iter()
        .filter_map(|&(path, text)| match path.split_once('/')? {
            ("common", _) => Some((path, text)),
            (folder, name) => (folder == op).then_some((name, text)),
        })
        .collect();
    Kernels::embedded(&format!("device-kernels/ops/{op}"), &files)
}
