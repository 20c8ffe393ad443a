//! Which files a compile depends on.

use std::{
    ffi::OsString,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

/// The prerequisites in a Make rule from `g++ -MMD -MT kernel`.
pub fn parse(rule: &[u8]) -> Vec<PathBuf> {
    let mut paths = vec![Vec::new()];
    let mut rest = rule.strip_prefix(b"kernel:").unwrap_or_default();
    while let [byte, tail @ ..] = rest {
        let path = paths.last_mut().expect("never empty");
        rest = match (byte, tail) {
            (b'\\', [escaped @ (b' ' | b'\t' | b'#'), tail @ ..])
            | (b'$', [escaped @ b'$', tail @ ..]) => {
                path.push(*escaped);
                tail
            }
            (b'\\', [b'\n', tail @ ..]) | (b' ' | b'\n', tail) => {
                paths.push(Vec::new());
                tail
            }
            _ => {
                path.push(*byte);
                tail
            }
        };
    }
    let paths = paths.into_iter().filter(|path| !path.is_empty());
    paths.map(|path| OsString::from_vec(path).into()).collect()
}

/// The paths at which a new file would hide one of `headers`, given the folders searched, in order.
pub fn shadows(headers: &[PathBuf], folders: &[&Path]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for header in headers {
        for (place, folder) in folders.iter().enumerate() {
            if let Ok(name) = header.strip_prefix(folder) {
                found.extend(folders[..place].iter().map(|earlier| earlier.join(name)));
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_names_and_continued_lines_are_read_back() {
        let paths = parse("kernel: /my\\ kernels/é.cpp \\\n /a$$b/c\\#.h /x\\y.h\n".as_bytes());
        assert_eq!(paths, ["/my kernels/é.cpp", "/a$b/c#.h", "/x\\y.h"].map(PathBuf::from));
    }
}
