//! Source paths, which may be from another system and so are only bytes.

use itertools::Itertools;

pub(super) fn is_separator(byte: &u8) -> bool {
    matches!(byte, b'/' | b'\\')
}

/// On Unix or Windows.
pub(super) fn is_absolute(path: &[u8]) -> bool {
    matches!(path, [b'/', ..] | [b'\\', b'\\', ..] | [_, b':', b'/' | b'\\', ..])
}

/// Whether `path` is `place`, or is inside it.
pub fn is_under(path: &[u8], place: &[u8]) -> bool {
    let rest = path.strip_prefix(place);
    rest.is_some_and(|rest| place.ends_with(b"/") || matches!(rest, [] | [b'/', ..]))
}

pub(super) fn with_separator(folder: &[u8]) -> Vec<u8> {
    [folder, if folder.is_empty() || folder.ends_with(b"/") { b"" } else { b"/" }].concat()
}

/// `path` from `folder`, unless it is absolute.
pub(super) fn resolve(folder: &[u8], path: &[u8]) -> Vec<u8> {
    match path {
        _ if is_absolute(path) => path.to_vec(),
        _ if folder.is_empty() => without_dots(path),
        _ => without_dots(&[folder, b"/", path].concat()),
    }
}

/// `path` with `.` and `..` worked out, as LLVM does it: without looking at any disk.
pub fn without_dots(path: &[u8]) -> Vec<u8> {
    let is_absolute = path.starts_with(b"/");
    let mut steps: Vec<&[u8]> = Vec::new();
    for step in path.split(|&byte| byte == b'/') {
        match step {
            b"" | b"." => {}
            b".." if steps.last().is_some_and(|&last| last != b"..") => _ = steps.pop(),
            b".." if is_absolute => {}
            _ => steps.push(step),
        }
    }
    [&path[..usize::from(is_absolute)], &steps.join(&b'/')].concat()
}

/// The folder that holds all of `paths`, with its last separator.
pub(super) fn common_folder<'a>(paths: impl Iterator<Item = &'a [u8]>) -> &'a [u8] {
    let Some((first, last)) = paths.minmax().into_option() else { return &[] };
    let shared = first.iter().zip(last).take_while(|(a, b)| a == b).count();
    folder_of(&first[..shared])
}

/// All of `path` up to its last separator, and that.
pub(super) fn folder_of(path: &[u8]) -> &[u8] {
    &path[..path.iter().rposition(is_separator).map_or(0, |at| at + 1)]
}

#[cfg(test)]
mod tests {
    use bstr::ByteSlice;

    use super::*;

    #[test]
    fn paths_resolve_as_their_own_system_means_them() {
        for (folder, path, expected) in [
            ("/work/out", "../src/./a.c", "/work/src/a.c"),
            ("/", "../../a.c", "/a.c"),
            (".", "../../base/a.c", "../../base/a.c"),
            ("", "./a.c", "a.c"),
            ("/work", "/usr/lib/../a.h", "/usr/lib/../a.h"),
            (r"C:\work", r"D:\src\a.c", r"D:\src\a.c"),
        ] {
            assert_eq!(resolve(folder.as_bytes(), path.as_bytes()).as_bstr(), expected);
        }
    }
}
